"""A scratch certificate authority, and the files that a server and its clients need from it."""

import trustme
from cryptography.hazmat.primitives import serialization

KEY_PASSWORD = "open-sesame"


class Certificates:
    """The server's certificate is for 127.0.0.1, so `localhost` reaches it by a wrong name."""

    def __init__(self, folder):
        def write(name, content):
            path = folder / f"{name}.pem"
            path.write_bytes(content)
            # PostgreSQL takes no key that others can read.
            path.chmod(0o600 if name.endswith("key") else 0o644)
            return path

        authority = trustme.CA()
        server, client = authority.issue_cert("127.0.0.1"), authority.issue_cert("client.test")
        self.ca = write("authority", authority.cert_pem.bytes())
        self.other_ca = write("other-authority", trustme.CA().cert_pem.bytes())
        self.server_cert = write("tls-server", server.cert_chain_pems[0].bytes())
        self.server_key = write("tls-server-key", server.private_key_pem.bytes())
        self.server_bundle = write("tls-bundle", server.private_key_and_cert_chain_pem.bytes())
        self.client_cert = write("tls-client", client.cert_chain_pems[0].bytes())
        self.client_key = write("tls-client-key", client.private_key_pem.bytes())
        key = serialization.load_pem_private_key(client.private_key_pem.bytes(), None)
        locked = key.private_bytes(
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.BestAvailableEncryption(KEY_PASSWORD.encode()),
        )
        self.locked_client_key = write("tls-client-locked-key", locked)
