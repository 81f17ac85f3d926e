//! The loop that ties the app to a terminal and a connection.

use std::{future::pending, pin::pin, process::ExitCode, time::Duration};

use futures_util::{FutureExt, future::LocalBoxFuture};
use rookery_client::{
    Client, ClientError, Event,
    dial::{self, Endpoint},
    terminal::tell,
};
use rookery_os::{job, signals::StopSignals};
use tokio::time::{self, Instant, MissedTickBehavior};

use crate::{
    CLIENT_NAME, Error,
    app::{App, TICK, Wish},
    draw,
    screen::{self, Screen},
};

/// However much streams in, no more frames are drawn than one in this time.
const FRAME: Duration = Duration::from_millis(16);
const FIRST_PAUSE: Duration = Duration::from_millis(100);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

enum Connection<'a> {
    Up(Client),
    Down(LocalBoxFuture<'a, Result<Client, dial::Error>>),
}

enum Progress {
    Sent,
    Heard(Event),
    Lost(dial::Error),
    Connected(Client),
}

pub async fn drive(mut app: App, client: Client, endpoint: &Endpoint, wants_mouse: bool) -> Result<ExitCode, Error> {
    let (mut stop, mut hangup) = (StopSignals::listen()?, pin!(job::hangup()?));
    let (mut screen, mut events) = (Screen::open(wants_mouse)?, screen::events());
    let (mut connection, mut pause) = (Connection::Up(client), FIRST_PAUSE);
    let mut ticks = time::interval(TICK);
    ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let (mut is_stale, mut next_frame) = (true, Instant::now());
    let code = loop {
        if is_stale && Instant::now() >= next_frame {
            screen.draw(|frame| draw::draw(&mut app, frame))?;
            // Drawing may find that more history is needed.
            app.fetch_older();
            (is_stale, next_frame) = (false, Instant::now() + FRAME);
        }
        tokio::select! {
            biased;
            code = stop.next() => break code,
            code = &mut hangup => break code,
            event = events.recv() => match event {
                Some(event) => app.handle(event),
                None => break ExitCode::FAILURE,
            },
            _ = ticks.tick() => {
                is_stale |= app.tick();
                continue;
            }
            progress = connection.progress(app.link.unsent()) => match progress {
                Progress::Sent => {
                    app.link.sent();
                    continue;
                }
                Progress::Heard(event) => app.hear(event),
                Progress::Lost(cause) => {
                    app.disconnected(cause.to_string());
                    connection = Connection::Down(time::sleep(pause).then(|()| endpoint.connect(CLIENT_NAME)).boxed_local());
                    pause = LONGEST_PAUSE.min(pause * 2);
                }
                Progress::Connected(client) => {
                    (connection, pause) = (Connection::Up(client), FIRST_PAUSE);
                    app.connected();
                }
            },
            () = time::sleep_until(next_frame), if is_stale => {}
        }
        is_stale = true;
        match app.wish.take() {
            Some(Wish::Quit) => break ExitCode::SUCCESS,
            Some(Wish::Suspend) => screen.suspend()?,
            Some(Wish::Repaint) => screen.clear()?,
            Some(Wish::Ring) => screen.ring()?,
            None => {}
        }
    };
    drop(screen);
    app.farewell().iter().for_each(|line| tell(line));
    Ok(code)
}

impl Connection<'_> {
    /// Cancelling loses nothing.
    async fn progress(&mut self, unsent: Option<&[u8]>) -> Progress {
        let lost = |cause: ClientError| Progress::Lost(cause.into());
        match self {
            Self::Down(attempt) => attempt.await.map_or_else(Progress::Lost, Progress::Connected),
            Self::Up(client) => {
                let send = async {
                    match unsent {
                        Some(line) => client.send_line(line).await,
                        None => pending().await,
                    }
                };
                tokio::select! {
                    biased;
                    // If it fails, the reader has the last words still to give.
                    Ok(()) = send => Progress::Sent,
                    event = client.next() => event.map_or_else(lost, Progress::Heard),
                }
            }
        }
    }
}
