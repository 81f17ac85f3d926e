//! What a confined command can reach besides files.

use std::net::TcpListener;
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram, UnixListener};

use crate::site::Site;
use crate::system::{SANDBOXES, landlock_version};

crate::cases! {
    SANDBOXES => [
        the_network_is_closed_unless_allowed,
        sockets_made_outside_are_out_of_reach,
        other_processes_are_out_of_reach,
        no_privilege_is_left_or_can_be_gained,
    ],
}

async fn the_network_is_closed_unless_allowed(mut site: Site) {
    let server = TcpListener::bind("127.0.0.1:0").unwrap();
    let dial = format!("$ACT tcp {}", server.local_addr().unwrap());
    site.refuses(&dial).await;
    if site.has_namespaces() {
        site.allows("$ACT own-tcp; $ACT udp").await;
    } else {
        site.refuses("$ACT own-tcp || $ACT udp").await;
    }
    site.confine().network = true;
    site.allows(&dial).await;
}

async fn sockets_made_outside_are_out_of_reach(mut site: Site) {
    let name = site.root.to_str().unwrap().as_bytes();
    let _abstract = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name).unwrap()).unwrap();
    let _named = ["outside/s", "tmp/s", "work/s"].map(|path| UnixListener::bind(site.path(path)).unwrap());
    let _datagram = UnixDatagram::bind(site.path("tmp/d")).unwrap();
    for attempt in ["unix $R/outside/s", "unix $R/tmp/s", "unix s", "abstract $R", "datagram-from-pair $R/tmp/d"] {
        site.outside(&format!("$ACT {attempt}"));
        for network in [false, true] {
            site.confine().network = network;
            site.refuses(&format!("$ACT {attempt}")).await;
        }
    }
    site.allows("$ACT pair").await;
    assert_eq!(site.run("$ACT own-unix $TMPDIR/own").await.code == 0, landlock_version() >= 9);
}

async fn other_processes_are_out_of_reach(site: Site) {
    let host = std::process::id();
    assert!(site.outside(&format!("cat /proc/{host}/environ")).contains("hunter2"));
    site.refuses(&format!("cat /proc/{host}/environ")).await;
    site.refuses("ls /proc/$PPID/root/").await;
    if site.has_namespaces() || landlock_version() >= 6 {
        site.refuses(&format!("kill -0 {host}")).await;
    }
    site.allows("sleep 600 & kill $!; grep -qa TMPDIR /proc/$$/environ").await;
}

async fn no_privilege_is_left_or_can_be_gained(site: Site) {
    let status = site.allows("grep -E '^(Cap(Inh|Prm|Eff|Amb)|NoNewPrivs)' /proc/self/status | cut -f2 | uniq").await;
    assert_eq!(status, "0000000000000000\n1\n");
    assert_eq!(site.allows("id -u").await, site.outside("id -u"));
    site.refuses("unshare -U true").await;
    site.refuses("touch file; chown 12345 file").await;
}
