//! Whether a bearer token is good. No error here quotes one.

use std::{
    io::{self, Write},
    path::Path,
};

use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use ring::{
    digest::{SHA256, digest},
    rand::{self, SystemRandom},
};
use rookery_os::files;
use rookery_protocol::attach::{Hello, OsText};
use serde::de::IgnoredAny;

use super::options::{AuthMode, AuthOptions, Options};
use crate::{cli::Outcome, home::Home};

const LEAST_SECRET_BYTES: usize = 32;
const DEFAULT_SKEW_SECONDS: u16 = 30;

pub enum Auth {
    /// Digests are compared, so the time that takes says nothing of the token.
    Digest(Vec<u8>),
    Signed(Box<(DecodingKey, Validation)>),
}

impl Auth {
    pub fn load(options: &AuthOptions, home: &Home) -> Outcome<Self> {
        let names_claims = options.ws_issuer.is_some() || options.ws_audience.is_some();
        match (&options.ws_shared_secret_file, &options.ws_token_sha256, &options.ws_token_file) {
            (Some(file), ..) if options.ws_auth != Some(AuthMode::CapabilityToken) => Self::signed(file, options),
            (secret, ..) if secret.is_some() || names_claims => {
                Err("a shared secret, an issuer and an audience go with --ws-auth signed-bearer-token".into())
            }
            (_, Some(hex), _) => {
                let bytes = hex::decode(hex.trim()).ok().filter(|bytes| bytes.len() == SHA256.output_len());
                Ok(Self::Digest(bytes.ok_or("--ws-token-sha256 needs 64 hexadecimal digits")?))
            }
            (.., file) => {
                let token = file.as_deref().map_or_else(|| own_token(home), read_secret)?;
                Ok(Self::Digest(digest(&SHA256, token.as_bytes()).as_ref().into()))
            }
        }
    }

    fn signed(file: &Path, options: &AuthOptions) -> Outcome<Self> {
        let secret = read_secret(file)?;
        if secret.len() < LEAST_SECRET_BYTES {
            return Err(format!("the secret in {} must have {LEAST_SECRET_BYTES} bytes or more", file.display()).into());
        }
        let mut rules = Validation::new(Algorithm::HS256);
        rules.leeway = options.ws_max_clock_skew_seconds.unwrap_or(DEFAULT_SKEW_SECONDS).into();
        (rules.validate_nbf, rules.validate_aud) = (true, options.ws_audience.is_some());
        for (claim, wanted, allowed) in
            [("iss", &options.ws_issuer, &mut rules.iss), ("aud", &options.ws_audience, &mut rules.aud)]
        {
            *allowed = wanted.clone().map(|wanted| [wanted].into());
            rules.required_spec_claims.extend(wanted.as_ref().map(|_| claim.to_owned()));
        }
        Ok(Self::Signed(Box::new((DecodingKey::from_secret(secret.as_bytes()), rules))))
    }

    /// An agent that learnt a token could approve its own commands. So none stays in the environment, where a user
    /// may have put it for a client, and the sandbox hides the files.
    pub fn withhold(&self, mut hello: Hello, options: &Options) -> Hello {
        hello.env.retain(|(_, value)| !matches!(value, OsText::Unicode(text) if self.accepts(text.trim())));
        let named = [&options.auth.ws_token_file, &options.auth.ws_shared_secret_file, &options.tls_key];
        let files = named.into_iter().filter_map(|file| file.as_ref()?.canonicalize().ok());
        hello.secrets.extend(files.map(|file| OsText::from(file.into_os_string())));
        hello
    }

    pub fn accepts(&self, token: &str) -> bool {
        match self {
            Self::Digest(known) => digest(&SHA256, token.as_bytes()).as_ref() == known,
            Self::Signed(signed) => jsonwebtoken::decode::<IgnoredAny>(token, &signed.0, &signed.1).is_ok(),
        }
    }
}

/// The home's token, which is made on first use.
pub fn own_token(home: &Home) -> Outcome<String> {
    let make = || {
        files::create_private_folder(&home.host())?;
        let mut file = tempfile::NamedTempFile::new_in(home.host())?;
        file.write_all(random_hex()?.as_bytes())?;
        file.as_file().sync_all()?;
        // Of two servers that start at once, both use the first one's.
        file.persist_noclobber(home.token())
            .map(drop)
            .or_else(|lost| home.token().metadata().map(drop).or(Err(lost.error)))
    };
    if !home.token().exists() {
        make().map_err(|cause: io::Error| format!("cannot write {}: {cause}", home.token().display()))?;
    }
    read_secret(&home.token())
}

pub fn random_hex() -> io::Result<String> {
    let bytes = rand::generate::<[u8; 32]>(&SystemRandom::new());
    Ok(hex::encode(bytes.map_err(|_| io::Error::other("the system gives no random bytes"))?.expose()))
}

fn read_secret(file: &Path) -> Outcome<String> {
    let secret = rookery_config::read_text(file)?.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty());
    Ok(secret.ok_or_else(|| format!("{} is missing or empty", file.display()))?)
}
