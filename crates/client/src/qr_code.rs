//! Draws a QR code in a terminal.

use anyhow::{Context, Result};
use qrcode::render::unicode::Dense1x2;
use qrcode::{EcLevel, QrCode};

/// Scanners need dark on light, whatever the terminal's own colours are. Themes change only the first 16 colours.
const BLACK_ON_WHITE: &str = "\u{1b}[38;5;16;48;5;231m";
const RESET: &str = "\u{1b}[0m";

/// The result holds escape sequences, and nothing of `text` itself.
pub(crate) fn draw(text: &str) -> Result<String> {
    // A screen has no smudges, and the least correction makes the smallest code.
    let code = QrCode::with_error_correction_level(text, EcLevel::L).ok().context("it is too long for a QR code")?;
    let picture = code.render::<Dense1x2>().build();
    Ok(picture.lines().map(|line| format!("{BLACK_ON_WHITE}{line}{RESET}\n")).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_sets_both_colours_and_has_a_light_margin() {
        let uri = format!("otpauth://totp/cluster.example:alice?secret={}&issuer=cluster.example", "A".repeat(32));
        let drawn = draw(&uri).unwrap();
        let inside = |line| str::strip_prefix(line, BLACK_ON_WHITE).unwrap().strip_suffix(RESET).unwrap();
        let lines: Vec<&str> = drawn.lines().map(inside).collect();
        assert!(lines.iter().all(|line| line.starts_with("    ") && line.ends_with("    ")));
        assert!(lines[0].trim().is_empty() && lines[1].trim().is_empty());
        // This is the top of the square in the corner. Its border is dark, so the picture is not inverted.
        assert!(lines[2].starts_with("    █▀▀▀▀▀█ "), "{}", lines[2]);
        assert!(lines[0].chars().count() <= 80);
        assert!(draw(&"a".repeat(4000)).is_err());
    }
}
