//! Commands with pipes of their own, and commands on a terminal.

use rookery_os::process::{Child, Piped, Window};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::site::{Site, finish};
use crate::system::EVERY_MODE;

crate::cases! {
    EVERY_MODE => [
        each_stream_has_its_own_pipe,
        pipes_close_when_their_tree_is_dropped,
        a_terminal_controls_its_command,
        a_terminal_can_be_resized_and_interrupted,
        a_terminal_loses_no_output_at_the_end,
    ],
}

const WINDOW: Window = Window { rows: 24, columns: 80 };

async fn read_until(child: &mut Child, end: &str) {
    let (mut seen, mut byte) = (Vec::new(), [0]);
    while !seen.ends_with(end.as_bytes()) {
        assert_eq!(child.read(&mut byte).await.unwrap(), 1, "{}", String::from_utf8_lossy(&seen));
        seen.extend(byte);
    }
}

async fn each_stream_has_its_own_pipe(site: Site) {
    let command = site.command("cat; ls /proc/$$/fd > /dev/stderr; exit 3");
    let Piped { mut stdin, mut stdout, mut stderr, tree } = site.launcher.spawn_piped(command).await.unwrap();
    stdin.write_all(b"hello").await.unwrap();
    drop(stdin);
    let (mut output, mut errors) = (String::new(), String::new());
    stdout.read_to_string(&mut output).await.unwrap();
    stderr.read_to_string(&mut errors).await.unwrap();
    assert_eq!((output.as_str(), tree.wait().await.unwrap().code), ("hello", 3));
    assert!(errors.starts_with("0\n1\n") && errors.lines().count() <= 5, "{errors}");
}

async fn pipes_close_when_their_tree_is_dropped(site: Site) {
    let mut piped = site.launcher.spawn_piped(site.command("setsid sleep 600 & echo; sleep 600")).await.unwrap();
    piped.stdout.read_u8().await.unwrap();
    let gone = piped.tree.gone();
    drop(piped.tree);
    gone.await;
    assert_eq!(piped.stdout.read(&mut [0]).await.unwrap(), 0);
    assert!(piped.stdin.write_all(b"late").await.is_err());
}

async fn a_terminal_controls_its_command(site: Site) {
    let script = r#"echo a > /dev/tty; echo b > /dev/stderr; echo c > "$(tty)"; stty size; read it; echo "got $it""#;
    let (mut child, mut input) = site.launcher.spawn_on_terminal(site.command(script), WINDOW).await.unwrap();
    read_until(&mut child, "a\r\nb\r\nc\r\n24 80\r\n").await;
    input.write_all("né\x7fo\n".as_bytes()).await.unwrap();
    let ran = finish(child).await;
    assert!(ran.output.ends_with("got no\r\n") && ran.code == 0, "{ran:?}");
}

async fn a_terminal_can_be_resized_and_interrupted(site: Site) {
    let script = "trap 'stty size; exec cat' WINCH; echo ready; while :; do sleep 0.01; done";
    let (mut child, mut input) = site.launcher.spawn_on_terminal(site.command(script), WINDOW).await.unwrap();
    read_until(&mut child, "ready\r\n").await;
    Window { rows: 50, columns: 132 }.apply_to(&input).unwrap();
    read_until(&mut child, "50 132\r\n").await;
    input.write_all(b"echoed\n").await.unwrap();
    read_until(&mut child, "echoed\r\nechoed\r\n").await;
    input.write_all(b"\x03").await.unwrap();
    assert_eq!(child.wait().await.unwrap().code, 128 + libc::SIGINT);
}

async fn a_terminal_loses_no_output_at_the_end(site: Site) {
    let command = site.command("head -c 300000 /dev/zero");
    let (child, _input) = site.launcher.spawn_on_terminal(command, WINDOW).await.unwrap();
    assert_eq!(finish(child).await.output.len(), 300_000);
}
