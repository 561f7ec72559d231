"""The commands that need no cluster, and what all commands share."""

import json
import subprocess
import sys

import jsonschema
import pytest
import yaml

from tests.testbed import REPOSITORY
from tests.testbed.command import assert_refused, data, fieldkeeper, succeeded
from tests.testbed.processes import free_port
from webhook.cli import output
from webhook.cli.app import complete_for_kubectl
from webhook.cli.flags import Format
from webhook.cluster.client import ApiError, Client
from webhook.policy import preset_names, preset_text
from webhook.policy.document import Document

HOSTILE = "[bold]:smile:\x1b[2J\x9b1m\u202e\n\x7f"


def test_presets_lists_and_prints():
    assert [line.split()[0] for line in succeeded(fieldkeeper("presets")).splitlines()] == [
        "NAME",
        *preset_names(),
    ]
    assert "valid" in succeeded(
        fieldkeeper("validate", "-", stdin=succeeded(fieldkeeper("presets", "flagger")))
    )
    assert_refused(fieldkeeper("presets", "flager"), "did you mean 'flagger'?")


def test_the_schema_accepts_the_presets_and_refuses_a_typo():
    validator = jsonschema.Draft202012Validator(data(fieldkeeper("schema")))
    validator.check_schema(validator.schema)
    for name in preset_names():
        validator.validate(Document(preset_text(name), name).data)
    head = {"apiVersion": "fieldkeeper.io/v1", "kind": "Policy"}
    assert validator.is_valid(head | {"presets": ["ack", {"name": "kapp", "mode": "audit"}]})
    assert not validator.is_valid(head | {"mod": "audit"})


@pytest.mark.parametrize("command", [["explain", "-A"], ["release", "svc/a"], ["backfill", "a"], ["doctor"]])
def test_no_cluster(tmp_path, command):
    config = {
        "clusters": [{"name": "c", "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "contexts": [{"name": "c", "context": {"cluster": "c"}}],
        "current-context": "c",
    }
    (tmp_path / "config").write_text(json.dumps(config))
    assert_refused(
        fieldkeeper("--kubeconfig", tmp_path / "config", *command), "no answer from https://127.0.0.1"
    )


@pytest.mark.parametrize("content", ["", "a: [", "[1]", "contexts: []\ncurrent-context: gone"])
def test_a_bad_kubeconfig(tmp_path, content):
    (tmp_path / "config").write_text(content)
    assert_refused(fieldkeeper("doctor", KUBECONFIG=str(tmp_path / "config")), "cannot use kubeconfig")


def kubeconfig(path, name, user=None):
    config = {
        "clusters": [{"name": name, "cluster": {"server": f"https://127.0.0.1:{free_port()}"}}],
        "users": [{"name": name, "user": user or {}}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": name}}],
        "current-context": name,
    }
    (path / name).write_text(json.dumps(config))
    return str(path / name)


def test_the_first_of_several_kubeconfigs_chooses_the_context(tmp_path):
    (tmp_path / "empty").touch()
    (tmp_path / "unset").write_text('current-context: ""')
    files = [str(tmp_path / name) for name in ("missing", "empty", "unset")]
    paths = ":".join([*files, kubeconfig(tmp_path, "staging"), kubeconfig(tmp_path, "production")])
    assert Client.from_kubeconfig(paths).namespace == "staging"
    assert Client.from_kubeconfig(paths, "production").namespace == "production"
    with pytest.raises(ApiError, match="it has no context 'prod'"):
        Client.from_kubeconfig(paths, "prod")


def test_a_failing_credential_plugin_is_the_error(tmp_path):
    plugin = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": "sh",
        "args": ["-c", r"printf 'log in\033[2J' >&2; exit 1"],
    }
    done = fieldkeeper("doctor", KUBECONFIG=kubeconfig(tmp_path, "c", {"exec": plugin}))
    assert_refused(done, r"log in\x1b[2J")
    assert "\x1b" not in done.stderr


def test_a_wrong_flag_is_one_line():
    assert_refused(fieldkeeper("explain", "-o", "xml"), "xml")


def test_text_stays_text(capsys):
    output.line(HOSTILE)
    output.table(["A"], [[HOSTILE]])
    output.diff({}, {HOSTILE: HOSTILE}, (HOSTILE, HOSTILE))
    for form in Format:
        output.data(HOSTILE, form)
    printed = capsys.readouterr().out
    assert printed.replace("\n", "").isprintable()
    assert printed.startswith(r"[bold]:smile:\x1b[2J")
    assert yaml.safe_load(output.as_yaml(HOSTILE)) == HOSTILE


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        (60, ["PATH                 WHY", "spec.loadBalancers   Git has another value for it"]),
        (45, ["PATH                 WHY", "spec.loadBalancers   Git has another value", " " * 21 + "for it"]),
        (36, ["PATH   spec.loadBalancers", "WHY    Git has another value for it", ""]),
    ],
)
def test_a_table_on_a_terminal_keeps_names_whole(monkeypatch, capsys, columns, expected):
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setenv("TTY_COMPATIBLE", "0")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    output.table(["PATH", "WHY"], [["spec.loadBalancers", "Git has another value for it"]])
    assert capsys.readouterr().out.splitlines() == expected


def test_shell_completion():
    words = {
        "_FIELDKEEPER_COMPLETE": "complete_bash",
        "COMP_WORDS": "fieldkeeper presets ack",
        "COMP_CWORD": "2",
    }
    assert succeeded(fieldkeeper(**words)).split() == ["ack", "ack-refs"]


@pytest.mark.parametrize(("words", "expected"), [(["exp"], "explain"), (["backfill", "--dr"], "--dry-run")])
def test_completion_for_kubectl(monkeypatch, capsys, words, expected):
    monkeypatch.setattr(sys, "argv", ["kubectl_complete-fieldkeeper", *words])
    complete_for_kubectl()
    assert capsys.readouterr().out.split() == [expected, ":4"]


def test_the_server_loads_no_library_that_it_does_not_need():
    command = [sys.executable, "-X", "importtime", "-m", "webhook", "serve", "--policy=/"]
    log = subprocess.run(command, cwd=REPOSITORY, capture_output=True, text=True).stderr
    imported = {line.rpartition(" ")[2] for line in log.splitlines()}
    assert "cannot start" in log and "fastapi" in imported
    assert not imported & {"rich", "requests", "oauthlib", "websocket"}
