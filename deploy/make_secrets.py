"""Generate the stack's secrets once, and write them in the forms that each service reads.

Each folder is a volume that only the services which need it mount. The files are readable by all
there, because every image runs under another user.
"""

import secrets
from pathlib import Path

ROOT = Path("/secrets")


def write(name: str, text: str) -> None:
    draft = ROOT / f"{name}.draft"
    draft.write_text(f"{text}\n")
    draft.chmod(0o644)
    draft.replace(ROOT / name)


def generated(name: str) -> str:
    if not (ROOT / name).exists():
        write(name, secrets.token_hex(24))
    return (ROOT / name).read_text().strip()


def main() -> None:
    for name in ("cluster/secret", "web/token", "mysql/root-password"):
        generated(name)

    password = generated("mysql/password")
    write("mysql/url", f"mysql://shoal:{password}@mysql:3306/shoal")
    write(
        "mysql/account.sql",
        f"CREATE USER shoal IDENTIFIED BY '{password}';\nGRANT ALL ON `shoal\\_%`.* TO shoal;",
    )

    password = generated("redis/password")
    write("redis/url", f"redis://:{password}@redis:6379")
    write("redis/redis.conf", f"requirepass {password}\nmasterauth {password}")
    sentinels = ",".join(f"sentinel{number}:26379" for number in (1, 2, 3))
    write("redis/sentinel-url", f"redis+sentinel://:{password}@{sentinels}/shoal")
    write("redis/sentinel.conf", f"requirepass {password}\nsentinel auth-pass shoal {password}")


if __name__ == "__main__":
    main()
