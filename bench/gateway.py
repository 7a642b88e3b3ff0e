"""HTTPS through the gateway beside squid's ssl-bump, and a plain stream beside socat."""

import contextlib
import shutil
import socket
import subprocess
from collections.abc import Iterator
from pathlib import Path

from support.harness import Box, server_file, wait_until
from support.network import Certificates
from support.rules import permit_tcp
from rig import Sampler, Words, installed, medians, new_box, output_of, report, run_words

SERVER_PORT, SQUID_PORT, PLAIN_PORT, SOCAT_PORT = 8443, 3128, 8080, 8081
SITE = f"https://localhost:{SERVER_PORT}"
REQUESTS = 1000
DOWNLOAD_MIB = 512
CURL = ["--silent", "--show-error", "--fail", "--http1.1", "--ipv4", "--noproxy", "",
        "--output", "/dev/null"]

NGINX = """daemon off; master_process off; pid nginx.pid; events {{}}
http {{ access_log off; keepalive_requests 1000000;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .;
    scgi_temp_path .;
    server {{ listen 127.0.0.1:{port} ssl; root .; ssl_protocols TLSv1.3;
        ssl_certificate leaf.pem; ssl_certificate_key key; }}
    server {{ listen 127.0.0.1:{plain_port}; root .; sendfile on; }} }}
"""
SQUID = """http_port 127.0.0.1:{port} ssl-bump tls-cert={site}/ca.pem tls-key={site}/ca.key
sslcrtd_program {certgen}
acl first at_step SslBump1
ssl_bump peek first
ssl_bump bump all
tls_outgoing_options cafile={site}/ca.pem
http_access allow all
cache deny all
access_log stdio:{site}/squid/access.log
cache_log {site}/squid/cache.log
hosts_file {site}/hosts
dns_nameservers 127.0.0.1
visible_hostname localhost
pid_filename none
netdb_filename none
pinger_enable off
unlinkd_program /bin/true
logfile_daemon /bin/true
shutdown_lifetime 0 seconds
"""
COUNT_REQUESTS = """forbid (principal, action == Box::Action::"http:request", resource)
when temporal { count_within(1h, Box::Action::"http:request"::request{}) > 10000000 };"""


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def serving(words: Words, port: int) -> Iterator[None]:
    with subprocess.Popen(words, env={}) as server:
        try:
            wait_until(lambda: is_listening(port))
            yield
        finally:
            server.terminate()


def make_site(site: Path) -> Certificates:
    (site / "squid").mkdir(parents=True)
    certificates = Certificates(site)
    # Started by root, squid runs as a user of its own.
    (site / "squid").chmod(0o777)
    (site / "hosts").write_text("127.0.0.1 localhost\n")
    (site / "small").write_text("hello\n")
    (site / "large").write_bytes(bytes(range(256)) * 4096 * DOWNLOAD_MIB)
    (site / "nginx.conf").write_text(NGINX.format(port=SERVER_PORT, plain_port=PLAIN_PORT))
    # That user may not be able to enter the checkout.
    certgen = shutil.copy(server_file("lib*/squid/security_file_certgen"), site)
    (site / "squid.conf").write_text(SQUID.format(port=SQUID_PORT, site=site, certgen=certgen))
    return certificates


def gateway_box(scratch: Path, ca: Path, has_route: bool = False, rule: str = "") -> Box:
    box = new_box(scratch, installed("curl"))
    box.policy += rule
    box.environment.update(SSL_CERT_FILE=str(ca), KEY="made-up-secret-for-the-benchmark")
    if has_route:
        box.config["egress"] = {"site": {"destinations": [f"localhost:{SERVER_PORT}"],
                                         "secret": {"ref": "env://KEY", "inject": "always"}}}
    return box


def curl(box: Box, start: Words, path: str, variable: str, scale: float) -> Sampler:
    words = [*start, *CURL, "--write-out", f"%{{{variable}}}\n", SITE + path]
    return lambda: [float(each) * scale for each in output_of(words, box).split()]


def measure_plain_stream(scratch: Path) -> None:
    box = new_box(scratch, installed("curl"))
    box.policy += permit_tcp("host.box.internal", PLAIN_PORT)

    def download(start: Words, port: int) -> Sampler:
        words = [*start, *CURL, "--noproxy", "*", "--write-out", "%{speed_download}",
                 f"http://127.0.0.1:{port}/large"]
        return lambda: [float(output_of(words, box)) * 2 ** -20]

    relay = [installed("socat"), "-lf/dev/null", f"TCP-LISTEN:{SOCAT_PORT},bind=127.0.0.1,fork",
             f"TCP:127.0.0.1:{PLAIN_PORT}"]
    with serving(relay, SOCAT_PORT):
        bare, socat, own = medians(
            download([installed("curl")], PLAIN_PORT), download([installed("curl")], SOCAT_PORT),
            download(run_words(box), PLAIN_PORT), rounds=5)
    report("plain TCP stream", f"{own:.0f} MiB/s; socat {socat:.0f}, direct {bare:.0f}",
           own / socat, at_least=1)


def measure_gateway(scratch: Path) -> None:
    site = scratch / "site"
    ca = make_site(site).ca
    plain, routed = gateway_box(scratch, ca), gateway_box(scratch, ca, has_route=True)
    counted = gateway_box(scratch, ca, rule=COUNT_REQUESTS)
    direct = [installed("curl"), "--cacert", ca]
    starts = [direct, [*direct, "--proxy", f"127.0.0.1:{SQUID_PORT}"], run_words(plain),
              run_words(routed)]
    nginx = [server_file("sbin/nginx"), "-e", "stderr", "-p", site, "-c", "nginx.conf"]
    proxy = [server_file("sbin/squid"), "-N", "-n", "bench", "-f", site / "squid.conf"]
    with serving(nginx, SERVER_PORT), serving(proxy, SQUID_PORT):
        bare, *others = medians(*(curl(plain, start, f"/small?[1-{REQUESTS}]", "time_total", 1e6)
                                  for start in [*starts, run_words(counted)]))
        squid, own, own_routed, own_counted = (each - bare for each in others)
        for work, added in (("kept-alive request", own), ("  with a credential", own_routed)):
            report(work, f"+{added:.0f} µs; squid +{squid:.0f}, direct {bare:.0f}", added / squid,
                   at_most=0.5)
        report("  under a rule that counts requests", f"+{own_counted:.0f} µs, with a sync each")

        bare, squid, own, own_routed = medians(
            *(curl(plain, start, "/large", "speed_download", 2 ** -20) for start in starts),
            rounds=5)
        for work, speed in (("download", own), ("  on a scrubbed route", own_routed)):
            report(work, f"{speed:.0f} MiB/s; squid {squid:.0f}, direct {bare:.0f}", speed / squid,
                   at_least=1.5)
        measure_plain_stream(scratch)
