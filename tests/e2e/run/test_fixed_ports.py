"""Repros that listen on one fixed port all pass under `-j 2`, and keep their network."""

import socket

import pytest

BELOW_THE_KERNELS_CHOICES = range(20_000, 29_000)

# It holds its port until the other cell has started the same file, so that the two do meet.
MEETS = """
import os, socket, sys, time
def meet():
    folder = os.path.join({meetings!r}, os.path.basename(__file__))
    os.makedirs(folder, exist_ok=True)
    open(os.path.join(folder, os.environ["M"]), "w").close()
    deadline = time.monotonic() + 10
    while len(os.listdir(folder)) < 2 and time.monotonic() < deadline:
        time.sleep(0.02)
"""
LISTENS = """
with socket.create_server(("127.0.0.1", {port})):
    time.sleep(0.5)
"""
ACCEPTS = """
def test_echo():
    with socket.create_server(("127.0.0.1", {port})) as server:
        client = socket.create_connection(("127.0.0.1", {port}))
        connection, _ = server.accept()
        client.sendall(os.environ["M"].encode())
        assert connection.recv(1).decode() == os.environ["M"]
        connection.close()
        time.sleep(0.5)
"""
HIDES_THE_REASON = """
try:
    server = socket.create_server(("127.0.0.1", {port}))
except OSError:
    sys.exit(1)
time.sleep(0.5)
"""
DISTRIBUTED = """
import torch.distributed as dist
os.environ.update(MASTER_ADDR="127.0.0.1", MASTER_PORT="29500")
dist.init_process_group("gloo", rank=0, world_size=1)
time.sleep(1)
dist.destroy_process_group()
"""


def free_port():
    for port in BELOW_THE_KERNELS_CHOICES:
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", port))
            except OSError:
                continue
            return port
    raise AssertionError("no port is free")


def run_in_two_cells(new_project, meetings, name, text, stack="torch: 2.5.1", expect=0):
    source = f"{MEETS}meet()\n{text}".format(meetings=str(meetings), port=free_port())
    project = new_project({"matrix.yaml": f"matrix: {{{stack}, env: {{M: [a, b]}}}}", name: source})
    return project, project.run(name, "-j", "2", expect=expect)


@pytest.mark.parametrize(
    ("name", "text"),
    [("listens.py", LISTENS), ("test_accepts.py", ACCEPTS), ("hides.py", HIDES_THE_REASON)],
    ids=["listens", "accepts", "hides the reason"],
)
def test_two_cells_on_one_port_both_pass(new_project, tmp_path, name, text):
    _, report = run_in_two_cells(new_project, tmp_path, name, text)
    assert [result["outcome"] for result in report.results] == ["pass", "pass"]


def test_two_cells_on_the_port_of_torch_distributed_both_pass(new_project, tmp_path, torch_python):
    _, report = run_in_two_cells(new_project, tmp_path, "joins.py", DISTRIBUTED, f"interpreter: {torch_python}")
    assert [result["outcome"] for result in report.results] == ["pass", "pass"]


def test_a_real_failure_stays_one_and_its_log_says_that_it_ran_again_alone(new_project, tmp_path):
    text = LISTENS + "assert os.environ['M'] == 'a', 'broken on b'"
    project, report = run_in_two_cells(new_project, tmp_path, "breaks.py", text, expect=1)
    assert sorted(result["message"] for result in report.results) == ["", "AssertionError: broken on b"]
    assert "run again alone" in project.stored_text()


def test_a_local_repro_reaches_a_server_on_its_host(new_project):
    with socket.create_server(("127.0.0.1", 0)) as server:
        project = new_project({"connects.py": f"import socket\nsocket.create_connection({server.getsockname()})"})
        project.run("connects.py", "-j", "2", expect=0)
