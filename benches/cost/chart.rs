//! Draws each stack's CPU time, by process, for docs/performance.md.

use crate::load::Run;

const LEFT: f64 = 110.0;
const BAR_WIDTH: f64 = 520.0;
const ROW: f64 = 28.0;
const PARTS: [(&str, &str); 3] = [("Login servers", "#0b5cad"), ("kube-apiserver", "#e69f00"), ("etcd", "#8c8c8c")];

/// Returns the index in [`PARTS`] of the part that a process belongs to.
fn part_of(process: &str) -> usize {
    if process.starts_with("apiserver") {
        1
    } else if process.starts_with("etcd") {
        2
    } else {
        0
    }
}

fn text(x: f64, y: f64, weight: &str, words: &str) -> String {
    format!("<text x=\"{x:.0}\" y=\"{:.0}\" font-weight=\"{weight}\">{words}</text>\n", y + 15.0)
}

fn block(x: f64, y: f64, width: f64, colour: &str) -> String {
    format!("<rect x=\"{x:.1}\" y=\"{y:.0}\" width=\"{width:.1}\" height=\"20\" fill=\"{colour}\"/>\n")
}

/// Each panel has a title, a scale of its own, and a bar for each stack.
pub fn svg(panels: &[(&str, Vec<(&str, Run)>)]) -> String {
    let (mut body, mut y) = (String::new(), 10.0);
    for (title, bars) in panels {
        body += &text(10.0, y, "bold", title);
        let scale = BAR_WIDTH / bars.iter().map(|(_, run)| run.total()).fold(0.0, f64::max);
        for (stack, run) in bars {
            y += ROW;
            body += &text(10.0, y, "normal", stack);
            let mut x = LEFT;
            for (part, (_, colour)) in PARTS.iter().enumerate() {
                let ms: f64 = run.cpu_ms.iter().filter(|(name, _)| part_of(name) == part).map(|(_, ms)| ms).sum();
                body += &block(x, y, ms * scale, colour);
                x += ms * scale;
            }
            let digits = if run.total() < 1.0 { 3 } else { 1 };
            body += &text(x + 6.0, y, "normal", &format!("{:.digits$} ms", run.total()));
        }
        y += 1.5 * ROW;
    }
    for ((name, colour), place) in PARTS.iter().zip([0.0, 150.0, 300.0]) {
        body += &(block(LEFT + place, y, 20.0, colour) + &text(LEFT + place + 26.0, y, "normal", name));
    }
    let size = format!("width=\"710\" height=\"{:.0}\"", y + ROW);
    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" {size} font-family=\"sans-serif\" font-size=\"13\">\n\
         <rect {size} fill=\"white\"/>\n{body}</svg>\n"
    )
}
