"""What quickstart installs, with the real apt and a local source of stand-in packages."""
import re
import shutil

import pytest

from harness import SOURCE
from machine import run

SCRIPT = (SOURCE / "quickstart").read_text()
LISTED = " ".join(re.findall(r"(?m)^\w+_packages=\(([^)]*)\)", SCRIPT)).split()
# As Debian's package does it.
PROMETHEUS = {
    "lib/systemd/system/prometheus.service":
        "[Service]\nExecStart=touch /root/prometheus-ran\nType=oneshot\n[Install]\nWantedBy=multi-user.target\n",
    "etc/init.d/prometheus": "#!/bin/sh\n### BEGIN INIT INFO\n# Provides: prometheus\n# Default-Start: 2 3 4 5\n"
                             "# Default-Stop: 0 1 6\n### END INIT INFO\n",
    "DEBIAN/postinst": "#!/bin/sh\nupdate-rc.d prometheus defaults\ndeb-systemd-helper unmask prometheus.service\n"
                       "deb-systemd-helper enable prometheus.service\nsystemctl daemon-reload\n"
                       "deb-systemd-invoke start prometheus.service\nexit 0\n",
}


def add_package(source, name, version="99:0", files=(), depends="dpkg"):
    tree = source.parent / "trees" / name
    control = f"Package: {name}\nVersion: {version}\nArchitecture: all\nSection: stand-in\nMaintainer: none\n" \
              f"Depends: {depends}\nDescription: stand-in\n"
    for path, text in {"DEBIAN/control": control, **dict(files)}.items():
        (tree / path).parent.mkdir(parents=True, exist_ok=True)
        (tree / path).write_text(text)
        (tree / path).chmod(0o755)
    run("dpkg-deb", "-Znone", "--build", tree, source)
    shutil.rmtree(tree)


@pytest.fixture
def offer(booted):
    """Sets up the machine's only package source: all that quickstart lists, and the given toolkits."""
    source = booted.path("/srv/source")
    source.mkdir()
    booted.write("/srv/quickstart", SCRIPT, 0o755)
    booted.write("/etc/apt/sources.list", "deb [trusted=yes] file:/srv/source ./\n")

    def publish(*toolkits, depends="dpkg"):
        for name in *LISTED, "libcuda1":
            add_package(source, name, files=PROMETHEUS if name == "prometheus" else {})
        for release in toolkits:
            nvcc = f"#!/bin/sh\necho 'Cuda compilation tools, release {release.replace('-', '.')}, V0'\n"
            if "-" in release:
                add_package(source, f"cuda-nvcc-{release}",
                            files={f"usr/local/cuda-{release.replace('-', '.')}/bin/nvcc": nvcc})
                add_package(source, f"cuda-cudart-dev-{release}")
            else:
                add_package(source, "nvidia-cuda-toolkit", f"{release}.1-2", {"usr/bin/nvcc": nvcc}, depends)
        run("sh", "-c", "dpkg-scanpackages . >Packages", cwd=source)
        return booted

    yield publish
    booted.sh(f"dpkg --purge {' '.join(stand_ins(booted))} nothing; rm -r /srv/*")


def stand_ins(machine):
    return re.findall(r"(?m)^stand-in (\S+)", machine.sh("dpkg-query -W -f '${Section} ${Package}\n'"))


@pytest.mark.parametrize("toolkits, chosen", [
    (["12-0", "12-9", "12-10", "13-0", "12.4"], {"cuda-nvcc-12-10", "cuda-cudart-dev-12-10"}),
    (["12-0", "13-0"], {"cuda-nvcc-13-0", "cuda-cudart-dev-13-0"}),
    (["12.4"], {"nvidia-cuda-toolkit"})])
def test_deps_installs_what_is_missing_and_leaves_no_server(offer, toolkits, chosen):
    machine = offer(*toolkits)
    machine.sh("/srv/quickstart deps")
    assert {name for name in stand_ins(machine) if "cuda" in name} == chosen
    machine.sh("dpkg --status " + " ".join(LISTED))
    assert machine.sh("systemctl is-enabled prometheus", code=1).endswith("disabled")
    assert not machine.path("/root/prometheus-ran").exists()
    assert machine.sh("setpriv --reuid nobody --clear-groups env -u HOME /srv/quickstart deps") == ""


@pytest.mark.parametrize("release, depends", [("11.8", "dpkg"), ("12.4", "libcuda1")])
def test_a_toolkit_that_is_too_old_or_brings_a_second_driver_is_not_installed(offer, release, depends):
    machine = offer(release, depends=depends)
    said = machine.sh("ldconfig; /srv/quickstart run", code=1)
    assert re.search(r"12\.1 or later.*/repos/(debian|ubuntu)\d+/\w+/cuda-keyring", said, re.DOTALL)
    assert "autoconf" in stand_ins(machine)
    assert not {"nvidia-cuda-toolkit", "prometheus", "chromium"} & set(stand_ins(machine))


def test_a_user_goes_through_sudo_or_is_told_what_root_must_do(offer):
    machine = offer()
    as_user = "setpriv --reuid nobody --clear-groups env PATH=/srv:$PATH /srv/quickstart run"
    assert re.search("no sudo; run this as root.*apt-get .*install.* libinih-dev", machine.sh(as_user, code=1))
    machine.write("/srv/sudo", '#!/bin/sh\necho "sudo $*"\n', 0o755)
    assert re.search("sudo env .*apt-get install.* libinih-dev", machine.sh(as_user, code=1))
