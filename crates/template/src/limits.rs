//! Each limit that the manual states, at the last value that is accepted and the first that is refused.

use crate::Template;
use crate::value::Value;
use portcullis_fuzz::assert_limit;

fn renders(source: &str) -> bool {
    Template::parse(source).and_then(|template| template.render_value(&Value::Number(0))).is_ok()
}

#[test]
fn nesting() {
    assert_limit(32, |depth| renders(&("{{if 1}}".repeat(depth) + "{{1}}" + &"{{end}}".repeat(depth))));
    assert_limit(32, |depth| renders(&["{{", &"(".repeat(depth), "1", &")".repeat(depth), "}}"].concat()));
    assert_limit(64, |depth| {
        let call = |number: usize| format!("{{{{template `{number}`}}}}");
        let define = |number: usize, body: &str| format!("{{{{define `{number}`}}}}{body}{{{{end}}}}");
        let callers: String = (1..depth).map(|number| define(number, &call(number + 1))).collect();
        renders(&(callers + &define(depth, "a") + &call(1)))
    });
}

#[test]
fn sizes() {
    assert_limit(50_000, |tokens| Template::parse(&"{{1}}".repeat(tokens)).is_ok());
    assert_limit(255, |width| renders(&format!("{{{{printf `%{width}d` 1}}}}")));
    assert_limit(4 << 20, |bytes| {
        renders(&["{{range 1024}}", &"a".repeat(4096), "{{end}}", &"a".repeat(bytes - (4 << 20))].concat())
    });
    // The manual gives only a round figure for the steps.
    assert!(renders("{{range 130000}}{{end}}") && !renders("{{range 132000}}{{end}}"));
}
