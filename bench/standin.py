"""Just enough of GitHub and Azure DevOps, on loopback, for one pull request whose runs all pass.

It counts and times requests. The fakes that check behaviour are in tests/it.
"""

import hashlib
import json
import re
import sys
import threading
import time
from collections import namedtuple
from datetime import datetime, timezone
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

BASE, HEAD, MERGE = "b" * 40, "c" * 40, "d" * 40
REPOSITORY = {"id": 1, "name": "mono", "full_name": "bench/mono", "default_branch": "main", "owner": {"login": "bench"}}

Call = namedtuple("Call", "at method path status")
Request = namedtuple("Request", "query body")


def _sha(text):
    return hashlib.sha1(text.encode()).hexdigest()


def _date(seconds):
    return datetime.fromtimestamp(seconds, timezone.utc).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        service, url, arrived = self.server, urlsplit(self.path), time.time()
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        time.sleep(service.round_trip)
        status, reply = 404, {"message": "Not Found"}
        with service.lock:
            for (method, pattern), serve in service.routes().items():
                if method == self.command and (found := re.search(pattern + "$", url.path)):
                    status, reply = 200, serve(Request(dict(parse_qsl(url.query)), json.loads(sent or "{}")), *found.groups())
                    break
            text = reply if isinstance(reply, str) else json.dumps(reply)
            etag = f'"{_sha(text)}"'
            if self.headers.get("If-None-Match") == etag:
                status, text = 304, ""
            service.calls.append(Call(arrived, self.command, url.path, status))
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text.encode())))
        self.send_header("ETag", etag)
        self.end_headers()
        self.wfile.write(text.encode())

    do_GET = do_POST = do_PATCH = do_PUT = answer

    def log_message(self, *_):
        pass


class _Service(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, round_trip):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.round_trip, self.calls, self.lock = round_trip, [], threading.Lock()
        self.url = f"http://127.0.0.1:{self.server_port}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def handle_error(self, *arguments):
        # A job that has its verdict may leave before a reply to its tidying up.
        if not isinstance(sys.exc_info()[1], ConnectionError):
            super().handle_error(*arguments)

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class GitHub(_Service):
    """Pull request 1 modifies `files`. The caps on lists of files are GitHub's."""

    def __init__(self, rules, files, round_trip=0.0):
        super().__init__(round_trip)
        self.rules, self.files, self.checks = rules, files, []

    def routes(self):
        return {
            ("GET", r"/pulls/1"): self.pull,
            ("GET", r"/pulls/1/files"): self.page_of_files,
            ("GET", r"/compare/.+"): self.comparison,
            ("GET", r"/git/commits/(\w+)"): self.commit,
            ("GET", r"/git/trees/(\w+)"): self.tree,
            ("GET", r"/contents/.+"): lambda _: self.rules,
            ("GET", r"/check-runs"): lambda _: {"total_count": len(self.checks), "check_runs": self.checks[::-1]},
            ("POST", r"/check-runs"): self.create_check,
            ("PATCH", r"/check-runs/(\d+)"): self.update_check,
        }

    def charged(self):
        """The calls that count against the hourly quota."""
        return [call for call in self.calls if call.status != 304]

    def pull(self, _=None):
        return {"number": 1, "state": "open", "draft": False, "labels": [], "user": {"login": "bench"},
                "mergeable": True, "merge_commit_sha": MERGE, "changed_files": len(self.files),
                "head": {"sha": HEAD, "ref": "topic", "repo": REPOSITORY},
                "base": {"sha": BASE, "ref": "main", "repo": REPOSITORY}}

    def _entries(self, start, end):
        return [{"filename": name, "status": "modified", "patch": "@@ -1 +1 @@\n-old\n+new"} for name in self.files[start:end]]

    def page_of_files(self, request):
        size = min(int(request.query.get("per_page", 30)), 100)
        end = int(request.query.get("page", 1)) * size
        return self._entries(end - size, min(end, 3000))

    def comparison(self, _):
        return {"status": "ahead", "ahead_by": 1, "behind_by": 0, "merge_base_commit": {"sha": BASE}, "files": self._entries(0, 300)}

    def commit(self, _, sha):
        parents = {MERGE: [BASE, HEAD], HEAD: [BASE], BASE: []}[sha]
        return {"sha": sha, "tree": {"sha": sha}, "parents": [{"sha": parent} for parent in parents]}

    def tree(self, _, sha):
        return {"sha": sha, "truncated": False,
                "tree": [{"path": name, "mode": "100644", "type": "blob", "sha": _sha(f"{sha == BASE}{name}")} for name in self.files]}

    def create_check(self, request):
        number = len(self.checks) + 1
        self.checks.append({"id": number, "status": "queued", "conclusion": None, "started_at": _date(time.time()),
                            "app": {"id": 15368, "slug": "github-actions"}, "html_url": f"{self.url}/runs/{number}"})
        return self.update_check(request, number)

    def update_check(self, request, number):
        check = self.checks[int(number) - 1]
        check.update(request.body)
        if "conclusion" in request.body:
            check.update(status="completed", ended=time.time())
        return check


class Azure(_Service):
    """Every run passes `run_seconds` after it was queued. Marks sent with it are dropped, which costs the most."""

    def __init__(self, run_seconds, round_trip=0.0):
        super().__init__(round_trip)
        self.run_seconds, self.runs = run_seconds, []

    def routes(self):
        return {
            ("GET", r"/connectionData"): lambda _: {"authenticatedUser": {"id": "bench"}},
            ("GET", r"/build/builds"): lambda _: {"count": len(self.runs), "value": [self._shown(run) for run in self.runs]},
            ("POST", r"/build/builds"): self.queue,
            ("GET", r"/build/builds/(\d+)"): lambda _, number: self._shown(self.runs[int(number) - 1]),
            ("POST", r"/build/builds/(\d+)/tags"): lambda request, number: self.retag(number, added=request.body),
            ("PATCH", r"/build/builds/(\d+)/tags"): lambda request, number: self.retag(number, removed=request.body["tagsToRemove"]),
            ("GET", r"/timeline"): lambda _: {"records": []},
        }

    def _shown(self, run):
        ends = run["queued"] + self.run_seconds
        if time.time() < ends:
            return run | {"status": "inProgress"}
        return run | {"status": "completed", "result": "succeeded", "finishTime": _date(ends)}

    def queue(self, request):
        now = time.time()
        self.runs.append(request.body | {"id": len(self.runs) + 1, "queued": now, "queueTime": _date(now), "startTime": _date(now),
                                         "tags": [], "triggerInfo": {}, "reason": "manual", "requestedBy": {"id": "bench"}})
        return self._shown(self.runs[-1])

    def retag(self, number, added=(), removed=()):
        run = self.runs[int(number) - 1]
        run["tags"] = sorted({*run["tags"], *added} - {*removed})
        return {"count": len(run["tags"]), "value": run["tags"]}
