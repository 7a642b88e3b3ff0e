"""Stock nginx on a test's network, on ports 443 and 80."""

import contextlib
import subprocess

from support.harness import server_file, wait_until

CONFIG = """daemon off; master_process off; pid nginx.pid; error_log stderr; events {{}}
http {{
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .;
    uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:443 ssl http2;
        listen 127.0.0.1:80;
        ssl_certificate {certificates.chain};
        ssl_certificate_key {certificates.key};
        root .;
        {directives}
    }}
}}
"""


@contextlib.contextmanager
def nginx(network, folder, directives=""):
    """Serves the files of `folder`, which it makes, and logs to access.log there."""
    folder.mkdir()
    (folder / "nginx.conf").write_text(
        CONFIG.format(certificates=network.certificates, directives=directives))
    with subprocess.Popen([*network.enter, server_file("sbin/nginx"), "-e", "stderr", "-p", folder,
                           "-c", "nginx.conf"]) as process:
        try:
            wait_until(lambda: network.accepts(443))
            yield folder
        finally:
            process.kill()
