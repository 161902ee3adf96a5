"""A broker with TLS, every login that we support and an authorizer, and an OAuth token endpoint."""

import json
import subprocess
import threading
import time
from base64 import b64decode, urlsafe_b64encode
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from confluent_kafka.admin import AclBinding, AclBindingFilter, AdminClient

from tests.support.brokers import require_local_kafka
from tests.support.system import until
from tools.local_kafka import LocalKafka, free_port

PASSWORD = "correct-horse-battery"
BRIEF_USER, BRIEF_TOKEN_S = "brief", 4
"""Every other user's tokens last for an hour."""

_LOGIN = "org.apache.kafka.common.security"


class Secured(NamedTuple):
    ways: dict[str, dict]
    """Settings that may do anything, by way of logging in."""
    open_address: str
    """A listener with no login and every right, for the test's own eyes."""

    def as_user(self, name):
        """Settings of a login that has no rights but those that `allow` gives."""
        return self.ways["OAUTHBEARER"] | {"sasl_username": name}

    def allow(self, user, rights):
        """`rights` are (resource type, name, operation); a name that ends in * is a prefix."""
        admin = AdminClient({"bootstrap.servers": self.open_address})
        bindings = [
            AclBinding(
                kind,
                name.removesuffix("*"),
                "PREFIXED" if name.endswith("*") else "LITERAL",
                f"User:{user}",
                "*",
                operation,
                "ALLOW",
            )
            for kind, name, operation in rights
        ]
        for created in admin.create_acls(bindings).values():
            created.result()
        # The broker hears of them a moment after the controller.
        of_user = AclBindingFilter("ANY", None, "ANY", f"User:{user}", None, "ANY", "ANY")
        until(lambda: len(admin.describe_acls(of_user).result()) == len(bindings))


def token(user, lifetime_s=3600):
    """An unsigned JSON web token. Kafka's own validator checks its expiry and takes its subject."""
    parts = {"alg": "none"}, {"sub": user, "exp": int(time.time()) + 1 + lifetime_s}
    return "".join(
        urlsafe_b64encode(json.dumps(p).encode()).decode().rstrip("=") + "." for p in parts
    )


class _TokenEndpoint(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        login = self.headers["Authorization"]
        user, _, secret = b64decode(login.split()[1]).decode().partition(":")
        if secret == PASSWORD:
            issued = token(user, BRIEF_TOKEN_S) if user == BRIEF_USER else token(user)
            status, reply = 200, {"access_token": issued, "token_type": "Bearer"}
        else:
            # As a careless server might.
            status, reply = 401, {"error": "invalid_client", "got": [login, secret]}
        body = json.dumps(reply).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def _token_endpoint():
    with ThreadingHTTPServer(("127.0.0.1", 0), _TokenEndpoint) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/token"
        finally:
            server.shutdown()


def _certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, and its key."""
    cert, key = folder / f"{name}.crt", folder / f"{name}.key"
    options = "req -x509 -newkey rsa:2048 -nodes -days 2 -addext subjectAltName=IP:127.0.0.1"
    command = ["openssl", *options.split(), "-subj", f"/CN={name}", "-keyout", key, "-out", cert]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key


@contextmanager
def secured_kafka(folder):
    require_local_kafka()
    cert, key = _certificate(folder, "broker")
    client_cert, client_key = _certificate(folder, "ue")
    (folder / "keystore.pem").write_text(key.read_text() + cert.read_text())
    sasl, mutual = f"127.0.0.1:{free_port()}", f"127.0.0.1:{free_port()}"
    users = [f"--add-scram=SCRAM-SHA-{n}=[name=ran,password={PASSWORD}]" for n in (256, 512)]
    modules = {
        "PLAIN": f'plain.PlainLoginModule required user_ran="{PASSWORD}"',
        "SCRAM-SHA-256": "scram.ScramLoginModule required",
        "SCRAM-SHA-512": "scram.ScramLoginModule required",
        "OAUTHBEARER": "oauthbearer.OAuthBearerLoginModule required "
        'unsecuredLoginStringClaim_sub="broker"',
    }
    broker = LocalKafka(folder, format_options=users)
    broker.properties["listeners"] += f",SASL_SSL://{sasl},SSL://{mutual}"
    broker.properties |= {
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL,SSL:SSL"
        ),
        "sasl.enabled.mechanisms": ",".join(modules),
        **{
            f"listener.name.sasl_ssl.{name.lower()}.sasl.jaas.config": f"{_LOGIN}.{module};"
            for name, module in modules.items()
        },
        # With this set, a connection must log in again before its token expires.
        "connections.max.reauth.ms": "600000",
        "listener.name.ssl.ssl.client.auth": "required",
        "ssl.keystore.type": "PEM",
        "ssl.keystore.location": str(folder / "keystore.pem"),
        "ssl.truststore.type": "PEM",
        "ssl.truststore.location": str(client_cert),
        "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
        "super.users": "User:ANONYMOUS;User:ran;User:CN=ue",
        "auto.create.topics.enable": "true",
    }
    login = {"security_protocol": "SASL_SSL", "sasl_username": "ran", "sasl_password": PASSWORD}
    ways = {name: {"bootstrap_servers": sasl, "sasl_mechanism": name, **login} for name in modules}
    ways["certificate"] = {
        "bootstrap_servers": mutual,
        "security_protocol": "SSL",
        "ssl_cert_file": client_cert,
        "ssl_key_file": client_key,
    }
    with broker, _token_endpoint() as url:
        ways["OAUTHBEARER"]["oauth_token_url"] = url
        common = {"ssl_ca_file": cert, "partitions": 2}
        yield Secured(
            {way: each | common | {"topic_prefix": f"{way}."} for way, each in ways.items()},
            broker.address,
        )
