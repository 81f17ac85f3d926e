//! Images given as `data:` URLs.

use crate::kit::*;

#[tokio::test]
async fn one_that_no_model_would_take_is_refused_and_a_wrong_type_is_put_right() {
    let world = World::new().await;
    let mut app = world.app().await;
    let thread = app.thread().await;
    let with_image = |url: &str| json!({"threadId": thread, "input": [{"type": "image", "url": url}]});
    let broken_late = format!("data:image/gif;base64,R0lGODlh{}!!!!", "AAAA".repeat(5000));
    for (url, cause) in [
        ("data:image/svg+xml;base64,PHN2Zy8+", "not PNG"),
        ("data:image/png;base64,", "not PNG"),
        ("data:image/png;base64,!!!", "base64 is broken"),
        (&broken_late, "base64 is broken"),
        ("data:image/png,%89PNG", "not in base64"),
    ] {
        assert_has(app.refused("turn/start", with_image(url)).await, cause);
    }
    app.play_with(with_image(&PNG_URL.replace("image/png", "image/jpg"))).await.answer();
    assert_like(&world.user_messages(), json!([[{"image_url": PNG_URL}]]));
}
