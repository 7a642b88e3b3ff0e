"""Rules that many tests write, and what Box says when they refuse."""

DENIED = "strands-shell: effect denied: policy denied this operation on "
FAULT = "because the request could not be evaluated."
FORBID_ENV = """@id("env") forbid(principal, action == Box::Action::"fs:read", resource)
    when { context.input.path like "*/.env" };\n"""


def denial(resource, rule="no"):
    return f"policy denied this operation on '{resource}' [policy: {rule}]."


def forbid(action, condition="true", name="no", description=None):
    action = action if "::" in action else f'Box::Action::"{action}"'
    described = f' @description("{description}")' if description else ""
    return (f'@id("{name}"){described} forbid(principal, action == {action}, resource) '
            f"when {{ {condition} }};\n")


def permit(action, condition="true"):
    return (f'permit(principal, action == Box::Action::"{action}", resource) '
            f"when {{ {condition} }};\n")


def permit_tcp(host, port):
    return permit("tcp:connect", f'context.input.host == "{host}" && context.input.port == {port}')
