"""Prints each host and path that botocore addresses, with the scope that it signs for."""

import json
from urllib.parse import urlsplit

import botocore.session
from botocore.config import Config

REGIONS = ["us-east-1", "eu-west-1", "us-gov-west-1", "cn-north-1"]
VARIANTS = [{}, {"use_fips_endpoint": True}, {"use_dualstack_endpoint": True}]


class Built(Exception):
    pass


def stop(request, **_):
    raise Built(request)


def scopes_of(session, service, region, variant):
    """Builds a request for each prefix that an operation puts before the host, and sends none."""
    client = session.create_client(
        service, region, config=Config(parameter_validation=False, **variant),
        aws_access_key_id="made-up", aws_secret_access_key="made-up")
    client.meta.events.register("before-send", stop)
    model = client.meta.service_model
    operations = {(operation.endpoint or {}).get("hostPrefix"): operation
                  for operation in map(model.operation_model, model.operation_names)
                  if not operation.endpoint_discovery and operation.auth_type != "none"}
    for operation in operations.values():
        members = operation.input_shape.members if operation.input_shape else {}
        arguments = {name: "123456789012" for name, member in members.items()
                     if member.serialization.get("location") == "uri"
                     or member.serialization.get("hostLabel")}
        try:
            client._make_api_call(operation.name, arguments)
        except Built as built:
            [request] = built.args
            scope = request.headers.get("Authorization", b"").decode().split("/")
            if len(scope) == 5:
                url = urlsplit(request.url)
                yield url.hostname, url.path or "/", scope[3], scope[2]
        except Exception:  # no such endpoint in this region, or it needs arguments with a meaning
            pass


def main():
    session = botocore.session.Session()
    print(json.dumps({service: sorted({scope for region in REGIONS for variant in VARIANTS
                                       for scope in scopes_of(session, service, region, variant)})
                      for service in session.get_available_services()}))


if __name__ == "__main__":
    main()
