//! Signs a browser in without showing it the token, which it would hand to whichever program next holds the port.
//!
//! `rookery ui` leaves a *ticket* in the home, and the page trades it, once, for a *key* that is made of the token and
//! the server's address. Its bearer token is that key's signature of a *challenge*, which is new with each server.

use std::{
    fs::{self, File},
    io::{self, Write},
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use axum::{body::Body, extract::State, http::StatusCode};
use ring::{
    digest::{SHA256, digest},
    hmac::{self, HMAC_SHA256, Key, Tag},
};
use rookery_os::files;

use super::{Gateway, auth, routes::Refusal};
use crate::{cli::Outcome, home::Home};

const TICKET_LIFE: Duration = Duration::from_secs(5 * 60);
const MAX_TICKET_BYTES: usize = 256;

pub struct SignIn {
    pub url: String,
    home: Home,
    key: Tag,
    challenge: String,
}

/// One way in, in two forms.
pub struct Invitation {
    pub link: String,
    /// Leads to the link. Other users can read a browser's arguments, but not this.
    pub file: PathBuf,
}

impl SignIn {
    pub fn new(url: &str, home: &Home) -> Outcome<Self> {
        let key = hmac::sign(&Key::new(HMAC_SHA256, auth::own_token(home)?.as_bytes()), url.as_bytes());
        Ok(Self { url: url.into(), home: home.clone(), key, challenge: auth::random_hex()? })
    }

    pub fn accepts(&self, token: &str) -> bool {
        let key = Key::new(HMAC_SHA256, self.key.as_ref());
        hex::decode(token).is_ok_and(|signature| hmac::verify(&key, self.challenge.as_bytes(), &signature).is_ok())
    }

    /// Lets [`running_server`] find this one, for as long as the file stays open.
    pub fn announce(&self) -> io::Result<File> {
        let mut file = tempfile::NamedTempFile::new_in(self.home.host())?;
        file.write_all(self.url.as_bytes())?;
        file.as_file().lock()?;
        Ok(file.persist(announcement(&self.home))?)
    }
}

/// The lock shows that the server lives, and so that the port is still its own.
pub fn running_server(home: &Home) -> Option<String> {
    let file = File::open(announcement(home)).ok()?;
    matches!(file.try_lock_shared(), Err(fs::TryLockError::WouldBlock)).then(|| io::read_to_string(file).ok())?
}

pub fn invite(home: &Home, url: &str) -> io::Result<Invitation> {
    files::create_private_folder(&tickets(home))?;
    for stale in fs::read_dir(tickets(home))?.flatten().map(|entry| entry.path()).filter(|path| !is_fresh(path)) {
        let _ = fs::remove_file(stale);
    }
    let ticket = auth::random_hex()?;
    let (link, file) = (format!("{url}/#ticket={ticket}"), ticket_file(home, ticket.as_bytes()));
    let page = format!("<!doctype html><title>Rookery</title><meta http-equiv=refresh content=\"0;url={link}\">");
    files::private_file().open(&file)?.write_all(page.as_bytes())?;
    Ok(Invitation { link, file })
}

pub(super) async fn challenge(State(gateway): State<Arc<Gateway>>) -> Result<String, StatusCode> {
    gateway.sign_in.as_ref().map(|sign_in| sign_in.challenge.clone()).ok_or(StatusCode::NOT_FOUND)
}

pub(super) async fn redeem(State(gateway): State<Arc<Gateway>>, body: Body) -> Result<Vec<u8>, Refusal> {
    let ticket = axum::body::to_bytes(body, MAX_TICKET_BYTES).await.unwrap_or_default();
    let sign_in = gateway.sign_in.as_ref().filter(|sign_in| {
        let file = ticket_file(&sign_in.home, &ticket);
        is_fresh(&file) && fs::remove_file(file).is_ok()
    });
    let refusal = || (StatusCode::UNAUTHORIZED, "that link was used or has expired: run `rookery ui` again\n".into());
    sign_in.map(|sign_in| sign_in.key.as_ref().into()).ok_or_else(refusal)
}

fn is_fresh(file: &Path) -> bool {
    let written = file.metadata().and_then(|found| found.modified());
    written.is_ok_and(|written| written.elapsed().unwrap_or_default() < TICKET_LIFE)
}

fn ticket_file(home: &Home, ticket: &[u8]) -> PathBuf {
    tickets(home).join(format!("{}.html", hex::encode(digest(&SHA256, ticket))))
}

fn tickets(home: &Home) -> PathBuf {
    home.host().join("tickets")
}

fn announcement(home: &Home) -> PathBuf {
    home.host().join("console")
}
