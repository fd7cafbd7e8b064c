import socket
from dataclasses import replace

import psycopg
import pytest
from pydantic import ValidationError

from licensestream.queries.answers.opening import open_answers
from licensestream.queries.answers.remote import RemoteAnswers
from licensestream.queries.answers.settings import ClientSettings
from licensestream.schema.errors import Refused
from licensestream.web import server
from licensestream.web.guard import MAX_BODY_BYTES
from licensestream.web.settings import WebSettings
from tests.support.config import config
from tests.support.site import serving
from tests.support.waiting import eventually


def test_the_token_guards_everything(module_backend, sample):
    with serving(module_backend, token="sésame") as site:
        for path in ("/", "/changes.atom", "/static/style.css", "/api/v1/stats", "/healthz", "/openapi.json"):
            assert site.get(path).status_code == 401
            assert site.get(path, headers={"Authorization": "Bearer sesame"}).status_code == 401
            assert site.get(path, auth=("anyone", "sésame")).status_code == 200
        with RemoteAnswers(str(site.base_url), offline=True) as answers, pytest.raises(Refused, match="_TOKEN"):
            answers.verdicts(["Acme.Grid@1.0"])
        with open_answers(config(server=site.base_url, offline=True, token="sésame")) as answers:
            assert answers.verdicts(["Acme.Grid@1.0"])[0].license == "MIT"


def test_listening_beyond_loopback_needs_a_token_or_leave():
    with pytest.raises(ValidationError, match="--allow-anonymous"):
        WebSettings(host="0.0.0.0")
    assert WebSettings(host="0.0.0.0", token="x").token
    assert WebSettings(host="0.0.0.0", allow_anonymous=True).token is None


@pytest.mark.parametrize("token", ["", " \n"])
def test_an_empty_token_is_an_error_wherever_one_is_used(token):
    for group, more in ((WebSettings, {}), (ClientSettings, {"server": "http://127.0.0.1:1"})):
        with pytest.raises(Refused, match="LICENSESTREAM_TOKEN or --token is empty"):
            config(token=token, **more).get(group)
    assert config(token=token).get(ClientSettings).server is None


def test_without_a_token_only_loopback_names_are_answered(site):
    assert site.get("/healthz", headers={"Host": "rebound.example"}).status_code == 403
    assert site.get("/healthz", headers={"Host": "[::1]:8470"}).status_code == 200


def test_a_port_that_is_taken_is_named():
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(Refused, match=r"in use.*--port"):
        server.listen(WebSettings(port=taken.getsockname()[1]))


@pytest.mark.parametrize("chunked", [False, True])
def test_a_body_past_the_limit_is_refused(site, chunked):
    body = b" " * (MAX_BODY_BYTES + 1)
    response = site.post("/api/v1/verdicts", content=iter([body]) if chunked else body)
    assert (response.status_code, "32 MB" in response.text) == (413, True)


def test_pages_say_that_postgres_is_down_and_recover(site, servers, module_backend):
    name = psycopg.conninfo.conninfo_to_dict(module_backend.database_url)["dbname"]
    with psycopg.connect(servers.database_url, autocommit=True) as admin:
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        try:
            admin.execute("SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name])
            page, probe = site.get("/"), site.get("/healthz")
            health, metrics = site.get("/health"), site.get("/metrics")
        finally:
            admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    assert (page.status_code, probe.status_code) == (503, 503)
    assert "Postgres is not answering" in page.text and "Postgres is unreachable" in health.text
    assert 'fault{cause="unreachable",gate="postgres_reachable"' in metrics.text
    eventually(lambda: site.get("/healthz").is_success)
    assert "14 versions" in site.get("/").text


def test_without_kafka_a_verdict_is_shown_without_its_text(module_backend, sample):
    away = module_backend.kafka.model_copy(update={"kafka": "127.0.0.1:1"})
    with serving(replace(module_backend, kafka=away)) as site:
        page = site.get("/packages/Acme.Grid")
    assert page.status_code == 200
    assert "Kafka" in page.text and "Proprietary" in page.text
