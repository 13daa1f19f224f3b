//! QR codes for pages.

use qrcode::QrCode;
use qrcode::render::svg::Color;

/// Markup to put in a page unescaped. It has only shapes, and none of `text`. It is empty if `text` is too long.
pub(crate) fn svg(text: &str) -> String {
    let image = QrCode::new(text).map(|code| code.render::<Color<'_>>().build()).unwrap_or_default();
    // An XML declaration has no place inside HTML.
    image.split_once("<svg").map(|(_, rest)| format!("<svg{rest}")).unwrap_or_default()
}
