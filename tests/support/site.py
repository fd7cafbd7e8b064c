"""The real server, on a thread of the test's process."""

import threading
from contextlib import contextmanager

import httpx

from licensestream.runtime.run import Run
from licensestream.web import server
from licensestream.web.settings import WebSettings


@contextmanager
def serving(backend, **settings):
    """Yields a client of it. It asks no NuGet server unless given `web_fetches_per_minute`."""
    web, run = WebSettings(**{"port": 0, "web_fetches_per_minute": 0} | settings), Run("serve")
    with server.listen(web) as listener:
        url = server.url_of(listener)
        thread = threading.Thread(target=server.serve, args=(backend, web, listener, run))
        thread.start()
        try:
            with httpx.Client(base_url=url, timeout=120, trust_env=False) as client:
                yield client
        finally:
            run.stopping.set()
            thread.join()
