"""The image from the Containerfile: what is in it, and Podman running it in a guest."""

import json
import tarfile

import pytest

from harness import parse_metrics, run, wait_for
from kubernetes import node
from kubernetes.cluster import documented_commands
from kubernetes.containers import PMCMON

LOADED_ON_DEMAND = """libbpf.so.1 libdeflate.so.0 libdw.so.1 libncursesw.so.6 libpfm.so.4
    libseccomp.so.2 libsqlite3.so.0 libssl.so.3 libzstd.so.1""".split()
METRICS = "curl --silent --fail http://127.0.0.1:10762/metrics"


@pytest.fixture(scope="module")
def files(archives, tmp_path_factory):
    folder = tmp_path_factory.mktemp("image")
    with tarfile.open(archives / "pmcmon.tar") as archive:
        [layer] = json.load(archive.extractfile("manifest.json"))[0]["Layers"]
        archive.extract(layer, folder)
    (folder / "root").mkdir()
    run("tar", "--extract", "--file", folder / layer, "--directory", folder / "root")
    return folder / "root"


def test_it_is_small_and_has_no_program_but_its_own(archives, files):
    size = (archives / "pmcmon.tar").stat().st_size
    print(f"\nthe image takes {size / 1e6:.1f} MB")
    assert size < 30e6
    programs = {path.name for path in files.rglob("*")
                if path.is_file() and path.stat().st_mode & 0o111 and ".so" not in path.name}
    assert programs == {"pmcmond", "pmcctl"}
    assert "Version: " in (files / "var/lib/dpkg/status.d/libc6").read_text()


def test_every_library_that_is_loaded_on_demand_is_there_with_what_it_needs(files):
    result = run("chroot", files, "/lib64/ld-linux-x86-64.so.2", "--preload",
                 " ".join(LOADED_ON_DEMAND), "/usr/bin/pmcctl", "--version")
    assert result.stderr == ""


@pytest.fixture(scope="module")
def host(archives, tmp_path_factory):
    """Its kernel has no IPv6, as some hardening guides ask."""
    machine = node.boot(tmp_path_factory.mktemp("podman"), archives, kernel="ipv6.disable=1")
    try:
        machine.run("podman load --input /root/pmcmon.tar", timeout=600)
        yield machine
    finally:
        machine.power_off()


@pytest.fixture
def podman(host):
    yield host
    host.run("podman rm --all --force", timeout=600)


def scrape(podman):
    return parse_metrics(wait_for(lambda: podman.sh(METRICS, status=None), timeout=300, step=1))


def test_a_published_port_reaches_metrics_with_no_configuration(podman):
    podman.run(f"podman run -d -p 10762:10762 --cap-add PERFMON,BPF,SYS_ADMIN {PMCMON}",
               timeout=600)
    assert scrape(podman)['pmc_context_switches_total{package="0"}'] > 0


def test_the_manuals_command_counts_the_hosts_services_and_keeps_a_store(podman):
    podman.run(documented_commands("With Podman"), timeout=600)
    assert any('unit="guest-shell.service"' in series for series in scrape(podman))
    status = json.loads(podman.sh("podman exec pmcmon pmcctl status --json"))
    assert status["host"] == podman.sh("uname -n")
    assert "No problems found" in podman.sh("podman exec pmcmon pmcctl doctor")

    podman.run("podman restart pmcmon", timeout=600)
    scrape(podman)
    assert "/var/lib/pmcmon" in podman.sh("podman exec pmcmon pmcctl status")


def test_top_finds_its_terminal(podman):
    podman.run(documented_commands("With Podman"), timeout=600)
    scrape(podman)
    podman.run("podman exec --tty --env TERM=xterm-256color pmcmon pmcctl top >/run/screen 2>&1 &")
    screen = wait_for(lambda: podman.sh("grep -a context-switches /run/screen", status=None),
                      timeout=300, step=1)
    assert "\033[" in screen
