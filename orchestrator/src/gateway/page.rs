//! The web console's files, as `npm run build` in clients/web leaves them. They hold no data, so they need no token.

use axum::{
    extract::Request,
    http::{Method, header::*},
    middleware::Next,
    response::{IntoResponse, Response},
};

/// The page may run its one script and talk to its server. No string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

/// A layer and no route, since `/` is also where WebSockets connect.
pub async fn serve(request: Request, next: Next) -> Response {
    let is_fetch = matches!(*request.method(), Method::GET | Method::HEAD) && !request.headers().contains_key(UPGRADE);
    let Some((kind, text)) = file(request.uri().path()).filter(|_| is_fetch) else { return next.run(request).await };
    let headers = [
        (CONTENT_TYPE, kind),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "no-referrer"),
        (CACHE_CONTROL, "no-cache"),
    ];
    (headers, text).into_response()
}

fn file(path: &str) -> Option<(&'static str, &'static str)> {
    Some(match path {
        "/" => ("text/html; charset=utf-8", include_str!("../../../clients/web/page/index.html")),
        "/console.js" => ("text/javascript; charset=utf-8", include_str!("../../../clients/web/page/console.js")),
        "/console.css" => ("text/css; charset=utf-8", include_str!("../../../clients/web/page/console.css")),
        "/icon.svg" => ("image/svg+xml", include_str!("../../../clients/web/page/icon.svg")),
        _ => return None,
    })
}
