"""Stand-ins for the official base images, built from Debian's packages without a registry.

`python -m tests.deploy.images` builds them ahead of the tests.
"""

import fcntl
import hashlib
import os
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

from tests.support.needs import ROOT, need

HERE = Path(__file__).parent
_PACKAGES = "python3-venv,mariadb-server,redis-server,nginx-light"
_LEFT_OUT = ("/usr/share/doc/*", "/usr/share/man/*", "/usr/share/locale/*")


def docker(*arguments, check=True, **options):
    # The classic builder is the one that every engine has.
    env = os.environ | {"DOCKER_BUILDKIT": "0"}
    command = [need("docker"), *map(str, arguments)]
    done = subprocess.run(command, env=env, capture_output=True, text=True, **options)
    assert not check or done.returncode == 0, f"{arguments}:\n{done.stdout[-4000:]}{done.stderr}"
    return done


def _once(name, inputs, build):
    """Return the tag of an image that is built only when its inputs are new."""
    tag = f"shoal-test-{name}:{hashlib.sha256(repr(inputs).encode()).hexdigest()[:12]}"
    with open(__file__) as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # A build that was started ahead may still be running.
        if docker("image", "inspect", tag, check=False).returncode:
            with tempfile.TemporaryDirectory() as folder:
                build(tag, Path(folder))
    return tag


def _debian(tag, folder):
    command = [need("mmdebstrap"), "--quiet", "--variant=apt", f"--include={_PACKAGES}"]
    command += [f"--dpkgopt=path-exclude={pattern}" for pattern in _LEFT_OUT]
    command += ['--customize-hook=rm -rf "$1"/var/lib/mysql/*', "bookworm", folder / "root.tar"]
    subprocess.run(command, check=True)
    path = "ENV PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
    docker("import", "--change", path, folder / "root.tar", tag)


def base_images():
    """Return the variables that make the Compose files use the stand-ins."""
    need(sys.version_info[:2] == (3, 11), "Python 3.11, to gather wheels for Debian 12's")
    debian = _once("debian", _PACKAGES, _debian)
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    wanted = project["project"]["dependencies"] + project["build-system"]["requires"]
    wanted.append("async-timeout")  # redis asks for it on Debian's 3.11.2, but not on later ones.
    pins, entrypoint = ROOT / "constraints.txt", HERE / "mysql-entrypoint.sh"

    def derive(tag, folder, *lines):
        (folder / "Dockerfile").write_text("\n".join([f"FROM {debian}", *lines]))
        docker("build", "--tag", tag, folder)

    def python(tag, folder):
        # With the wheels at hand, the image's own `pip install` needs no network.
        wheel = [sys.executable, "-m", "pip", "wheel", "--quiet", "--constraint", pins]
        subprocess.run([*wheel, "--wheel-dir", folder / "wheels", *wanted], check=True)
        derive(tag, folder, "COPY wheels /wheels", "ENV PIP_NO_INDEX=1 PIP_FIND_LINKS=/wheels")

    def mysql(tag, folder):
        (folder / "start").write_bytes(entrypoint.read_bytes())
        derive(tag, folder, "COPY start /start", 'ENTRYPOINT ["sh", "/start"]')

    return {
        "SHOAL_PYTHON_IMAGE": _once("python", (debian, wanted, pins.read_text()), python),
        "SHOAL_MYSQL_IMAGE": _once("mysql", (debian, entrypoint.read_text()), mysql),
        "SHOAL_REDIS_IMAGE": debian,
        "SHOAL_NGINX_IMAGE": debian,
    }


if __name__ == "__main__":
    print(*base_images().values(), sep="\n")
