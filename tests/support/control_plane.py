"""Controllers for the simulated switches to meet.

python control_plane.py os-ken PORT VERSION    a hub on os-ken's own framework
python control_plane.py jobs PORT HTTP_PORT    pushes N flows to each switch on GET /N
"""

import contextlib
import http.server
import json
import socket
import sys
import threading

from ovslab.openflow import flows, wire


def as_controller(*arguments):
    """The --set that runs this file in the lab."""
    command = [sys.executable, __file__, *map(str, arguments)]
    return "controller=" + json.dumps({"kind": "command", "command": command, "startup": "90s"})


def get(url):
    """The --set of a trigger that fetches a URL."""
    code = "import sys, urllib.request as r; r.build_opener(r.ProxyHandler({})).open(sys.argv[1])"
    return "workload.trigger=" + json.dumps([sys.executable, "-c", code, url])


@contextlib.contextmanager
def job_controller(port=0, http_port=0):
    """Yields its OpenFlow port and its HTTP port, both on loopback."""
    listener, switches = socket.create_server(("127.0.0.1", port)), []

    def attend(switch):
        with switch, contextlib.suppress(OSError):
            switch.sendall(wire.message(wire.OF13, wire.HELLO))
            if switch.recv(100):  # Else it was only a check that we listen.
                switch.sendall(wire.message(wire.OF13, wire.FEATURES_REQUEST))
                switch.sendall(wire.table_miss_flow())
                switches.append(switch)
                while switch.recv(4096):
                    pass
                switches.remove(switch)

    def accept():
        with contextlib.suppress(OSError):
            while True:
                threading.Thread(target=attend, args=[listener.accept()[0]], daemon=True).start()

    class Jobs(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            model = flows.numbered_flows(0, int(self.path[1:]))
            mods = b"".join(flows.encode_raw(flows.Form(wire.OF13), model))
            for switch in switches:
                switch.sendall(mods)
            self.send_response(204)
            self.end_headers()

    with listener, http.server.HTTPServer(("127.0.0.1", http_port), Jobs) as server:
        threading.Thread(target=accept, daemon=True).start()
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield listener.getsockname()[1], server.server_port
        finally:
            server.shutdown()
            listener.shutdown(socket.SHUT_RDWR)


def run_os_ken(port, version):
    from os_ken import cfg
    from os_ken.base.app_manager import AppManager, OSKenApp
    from os_ken.controller import handler, ofp_event
    from os_ken.lib import hub

    class Hub(OSKenApp):
        OFP_VERSIONS = [version]

        @handler.set_ev_cls(ofp_event.EventOFPPacketIn, handler.MAIN_DISPATCHER)
        def flood(self, event):
            switch, packet = event.msg.datapath, event.msg
            port = packet.in_port if version == wire.OF10 else packet.match["in_port"]
            parser = switch.ofproto_parser
            actions = [parser.OFPActionOutput(switch.ofproto.OFPP_FLOOD)]
            switch.send_msg(
                parser.OFPPacketOut(switch, packet.buffer_id, port, actions, packet.data)
            )

    cfg.CONF(["--ofp-listen-host=127.0.0.1", f"--ofp-tcp-listen-port={port}"])
    manager = AppManager.get_instance()
    manager.load_apps(["os_ken.controller.ofp_handler"])
    manager.applications_cls["hub"] = Hub
    hub.joinall(manager.instantiate_apps(**manager.create_contexts()))


if __name__ == "__main__":
    if sys.argv[1] == "os-ken":
        run_os_ken(int(sys.argv[2]), int(sys.argv[3]))
    with job_controller(int(sys.argv[2]), int(sys.argv[3])):
        threading.Event().wait()
