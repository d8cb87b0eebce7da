"""Self-signed certificates for 127.0.0.1."""

import subprocess

from tests.support.needs import need


def certificate(folder, name):
    cert, key = folder / f"{name}.pem", folder / f"{name}.key"
    command = [
        need("openssl"),
        "req",
        "-x509",
        "-newkey",
        "rsa:2048",
        "-nodes",
        "-subj",
        "/CN=shoal",
    ]
    command += ["-addext", "subjectAltName=IP:127.0.0.1", "-out", cert, "-keyout", key]
    subprocess.run(command, check=True, capture_output=True)
    return cert, key
