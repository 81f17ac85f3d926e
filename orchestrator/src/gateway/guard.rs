//! Who gets in. A page on any site can send requests to loopback, and a name of its own can lead there too.

use std::{
    net::IpAddr,
    sync::{Arc, atomic::Ordering},
};

use axum::{
    Extension,
    extract::{Request, State},
    http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header::*, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};

use super::{Gateway, listener::Visit};

/// A browser cannot set a WebSocket's headers, and a URL ends up in logs. So its token poses as a subprotocol.
const TOKEN_PROTOCOL: &str = "bearer.";

pub async fn check_site(
    State(gateway): State<Arc<Gateway>>,
    Extension(visit): Extension<Arc<Visit>>,
    request: Request,
    next: Next,
) -> Response {
    let (options, headers) = (&gateway.options, request.headers());
    let host = text(headers, HOST).unwrap_or_default();
    if !visit.is_owner && !is_known_host(host, &options.allow_host) {
        return (StatusCode::FORBIDDEN, "this server is not known by that name: see --allow-host\n").into_response();
    }
    let Some(origin) = headers.get(ORIGIN).cloned() else { return next.run(request).await };
    let named = origin.to_str().unwrap_or_default();
    let is_own = named.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host));
    if !is_own && !options.allow_origin.iter().any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(named))
    {
        return (StatusCode::FORBIDDEN, "pages of that origin may not connect: see --allow-origin\n").into_response();
    }
    let mut response = match *request.method() {
        Method::OPTIONS => {
            let headers = "authorization, content-type, last-event-id";
            (StatusCode::NO_CONTENT, [(ACCESS_CONTROL_ALLOW_HEADERS, headers), (ACCESS_CONTROL_MAX_AGE, "600")])
                .into_response()
        }
        _ => next.run(request).await,
    };
    response.headers_mut().insert(ACCESS_CONTROL_ALLOW_ORIGIN, origin);
    response.headers_mut().append(VARY, HeaderValue::from_static("origin"));
    response
}

pub async fn check_token(
    State(gateway): State<Arc<Gateway>>,
    Extension(visit): Extension<Arc<Visit>>,
    request: Request,
    next: Next,
) -> Response {
    if !visit.is_owner && !token(request.headers()).is_some_and(|token| gateway.accepts(token)) {
        let headers = [(WWW_AUTHENTICATE, "Bearer"), (CONNECTION, "close")];
        return (StatusCode::UNAUTHORIZED, headers, "the bearer token is missing, wrong or expired\n").into_response();
    }
    visit.has_proved_itself.store(true, Ordering::Relaxed);
    next.run(request).await
}

fn token(headers: &HeaderMap) -> Option<&str> {
    let bearer = text(headers, AUTHORIZATION).and_then(|value| value.split_once(' '));
    let bearer = bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, token)| token.trim());
    bearer.or_else(|| {
        text(headers, SEC_WEBSOCKET_PROTOCOL)?.split(',').find_map(|it| it.trim().strip_prefix(TOKEN_PROTOCOL))
    })
}

/// No other site can make an IP address or `localhost` its own name.
fn is_known_host(host: &str, allowed: &[String]) -> bool {
    host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        let mut names = allowed.iter().map(String::as_str).chain(["localhost"]);
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || names.any(|known| known.eq_ignore_ascii_case(name))
    })
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}
