use crate::value::Value;
use crate::{Content, Language, LoginForm, Page, Template};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

/// Renders `source` with `text` as the value of `.X`.
fn render_with(source: &str, text: &str) -> Result<String, String> {
    let list = Value::List(["a", "b", "c"].map(|name| Value::from_fields([("Name", name.into())])).into());
    let data = Value::from_fields([("X", text.into()), ("List", list), ("Locale", Language::default().to_value())]);
    Template::parse(source).and_then(|template| template.render_value(&data)).map_err(|fault| fault.to_string())
}

fn render(source: &str) -> Result<String, String> {
    render_with(source, "x")
}

#[test]
fn the_language_is_gos() {
    for (source, page) in [
        ("a {{- /* note */ -}} \n b {{- 1 -}} c {{-1}}", "ab1c -1"),
        (r#"{{if eq .X "y"}}1{{else if eq .X "z" "x"}}2{{else}}3{{end}}"#, "2"),
        ("{{range $i, $p := .List}}{{if $i}},{{end}}{{$i}}{{$p.Name}}{{.Name}}{{$.X}}{{end}}", "0aax,1bbx,2ccx"),
        ("{{range slice .List 3}}1{{else}}none{{end}}", "none"),
        ("{{range 5}}{{if eq . 1}}{{continue}}{{else if gt . 2}}{{break}}{{end}}{{.}}{{end}}", "02"),
        ("{{if eq (len .List) 3}}{{(index .List 1).Name}}{{end}}", "b"),
        (r#"{{$n := 1}}{{if true}}{{$n = 2}}{{$n := 3}}{{end}}{{$n}}"#, "2"),
        (r#"{{with .Locale.Absent}}1{{else with .X}}{{.}}{{end}}{{index .Locale "LogIn"}}"#, "xLog in"),
        (r#"{{.X | printf "%s-%d%%%s" "a" 2 | len}} {{print 1 2 "a" 3}} {{`}}`}}{{"\u00e9"}}"#, "5 1 2a3 }}é"),
        (r#"{{or "" .X .Absent}}{{and 0 .Absent}}{{not .X}}"#, "x0false"),
        (r#"{{define "t"}}[{{.}}{{$}}]{{end}}{{template "t" .X}}{{block "b" 1}}{{.}}{{end}}"#, "[xx]1"),
        (r#"{{"<" | html}}<a href="?q={{"a b&" | urlquery}}">"#, r#"&lt;<a href="?q=a&#43;b%26">"#),
        (r#"{{0x1F}} {{010}} {{0b11}} {{-1_000}} {{0}} {{'a'}} {{'\''}} {{"\101"}}"#, "31 8 3 -1000 0 97 39 A"),
        (r#"{{printf "%02d|%03d|%3s|%-3s|%.1s|%x|%x|%c" 7 -7 "a" "b" "cd" 255 "e" 65}}"#, "07|-07|  a|b  |c|ff|65|A"),
        ("1 < 2<!-- {{.X}} note -->, <<!---->b", "1 < 2, &lt;b"),
    ] {
        assert_eq!(render(source).as_deref(), Ok(page), "{source}");
    }
}

#[test]
fn a_value_stays_text_in_every_place() {
    // In each source, `@` marks where the value goes.
    let in_script = r"a\u0020\u0022\u003c\u0027";
    for (source, escaped) in [
        ("<p>@</p>", "a &#34;&lt;&#39;"),
        ("<title><a href=@></title>", "a &#34;&lt;&#39;"),
        ("<p title='>@'>", "a &#34;&lt;&#39;"),
        ("<p title=@>", "a&#32;&#34;&lt;&#39;"),
        ("<p @>", "ZgotmplZ"),
        ("<iframe srcdoc='@'>", "a &amp;#34;&amp;lt;&amp;#39;"),
        ("<A HREF = \"/@\">", "a%20%22%3C%27"),
        ("<script>f(@)</script>", &format!("\"{in_script}\"")),
        ("<script>/* ' */ x = a / 2 + '@'</script>", in_script),
        ("<script>x = /['/]/.test(`${ {a: 1}.a }@`)</script>", in_script),
        ("<script>x = `${ @}`</script>", &format!("\"{in_script}\"")),
        ("<script>// it's @\n</script>", ""),
        ("<script>'</scripts>@'</SCRIPT >", in_script),
        ("<script>'</script>@", "a &#34;&lt;&#39;"),
        ("<p onclick='f(&quot;@&quot;)'>", in_script),
        ("<p onclick=\"f(@)\">", &format!("&#34;{in_script}&#34;")),
        ("<a href=\"javascript:f('@')\">", in_script),
        ("<style>p { color: @ }</style>", "ZgotmplZ"),
        ("<style>/* ' */ p::after { content: '@' }</style>", r"a \22 \3c \27 "),
        ("<p style='background: URL(@)'>", "a%20%22%3C%27"),
    ] {
        assert_eq!(render_with(&source.replace('@', "{{.X}}"), "a \"<'"), Ok(source.replace('@', escaped)));
    }
    for (source, text, escaped) in [
        ("<a href=' @'>", "JavaScript:f()", "#ZgotmplZ"),
        ("<a href='java@'>", "script:f()", "#ZgotmplZ"),
        ("<use xlink:href='@'>", "data:text/html,x", "#ZgotmplZ"),
        ("<a href='@'>", "/a?b=c:d&e=%2F", "/a?b=c:d&amp;e=%2F"),
        ("<a href='/a?b=@'>", "c&d=/", "c%26d%3D%2F"),
        ("<input value=@ name=n>", "", "ZgotmplZ"),
        ("<input @>", "disabled", "disabled"),
        ("<script>/@/</script>", "", "(?:)"),
        ("<p style='color: @'>", "#c00", "#c00"),
    ] {
        assert_eq!(render_with(&source.replace('@', "{{.X}}"), text), Ok(source.replace('@', escaped)));
    }
}

#[test]
fn a_fault_is_named_with_its_line() {
    let doubling = r#"{{$x := "ab"}}{{range 99}}{{$x = print $x $x}}{{end}}"#;
    for (source, fault) in [
        ("{{/* \n */}}\r\n{{if .X}}\n", "line 3: this has no {{end}}"),
        ("\n{{end}}", "line 2: this end or else belongs to nothing"),
        ("{{.X", "line 1: {{ is never closed"),
        ("{{if false}}\n{{upper .X}}{{end}}", "line 2: function \"upper\" is not defined"),
        ("{{if $a := 1}}{{end}}{{$a}}", "line 1: variable \"$a\" is not defined"),
        ("{{template \"t\"}}", "line 1: template \"t\" is not defined"),
        ("\n\n{{.Y}}", "line 3: there is no field \"Y\"; there are List, Locale, X"),
        ("{{index .List 3}}", "line 1: index cannot take these arguments"),
        (r#"{{printf "%999999999s" .X}}"#, "line 1: printf cannot take these arguments"),
        ("{{1.5}}", "line 1: \"1.5\" is not a whole number"),
        ("{{eq .X 1}}", "line 1: eq cannot take these arguments"),
        ("<{{.X}}>", "line 1: a value cannot be part of a tag's or an attribute's name"),
        ("<p on{{.X}}=1>", "line 1: a value cannot be part of a tag's or an attribute's name"),
        ("<script><!-- <script></script>{{.X}}", "hides its end"),
        ("<p title='{{.X}}", "the page ends inside"),
        (&"{{if 1}}".repeat(1000), "nesting is deeper than 32"),
        (&format!("{{{{{}}}}}", "(".repeat(1000)), "nesting is deeper than 32"),
        (&"{{1}}".repeat(50_001), "more than 50000 parts"),
        (r#"{{define "t"}}{{template "t"}}{{end}}{{template "t"}}"#, "nest deeper than 64"),
        ("{{range 9999999999}}{{end}}", "too many steps"),
        (doubling, "too many steps"),
        (&format!("{{{{range 9999}}}}{}{{{{end}}}}", "a".repeat(1000)), "larger than 4 MiB"),
    ] {
        let found = render(source).unwrap_err();
        assert!(found.contains(fault), "{found}, not {fault}");
    }
}

const FORM: &str = "{{.Error}}<form action={{.Action}}>\r\n<input name={{.Names.Then}} value={{.Values.Then}}>\
    <input name={{.Names.CSRF}} value={{.Values.CSRF}}><input name=username><input type='password' name=password>é";

#[test]
fn a_page_may_leave_out_whatever_it_may_on_openshift() {
    let without_then = FORM.replace("{{.Values.Then}}", "''");
    for (page, source) in [
        (Page::Login, FORM),
        (Page::Login, &FORM.replace("{{.Error}}", "{{if .Error}}Das hat nicht geklappt.{{end}}")),
        (Page::Login, &without_then.replace("action={{.Action}}", "")),
        (Page::Login, &format!(r#"{{{{if eq .ProviderName "staff"}}}}{FORM}{{{{end}}}}"#)),
        (Page::Login, "<p>Use single sign-on.</p>"),
        (Page::Chooser, r#"{{range .Providers}}{{if eq .Name "staff"}}<a href="{{.URL}}">Staff</a>{{end}}{{end}}"#),
        (Page::Chooser, "<a href={{(index .Providers 3).URL}}>"),
    ] {
        assert_eq!(page.check(source), Ok(()), "{source}");
    }
}

#[test]
fn a_page_that_could_never_work_is_refused() {
    let fault = |page: Page, source: &str| page.check(source).unwrap_err().to_string();
    assert_eq!(
        fault(Page::Login, &FORM.replace("{{.Values.CSRF}}", "''").replace("username", "u")),
        "its form lacks {{ .Values.CSRF }}, {{ .Names.Username }}, so no login can work"
    );
    assert!(fault(Page::Login, &FORM.replace("name=password", "name=pass")).contains("{{ .Names.Password }}"));
    assert!(fault(Page::Login, &FORM.replace("name=username", "autocomplete=username")).contains(".Names.Username"));
    assert!(fault(Page::Login, &FORM.replace("{{.Values.Then}}", "''")).contains("{{ .Values.Then }}"));
    assert!(fault(Page::Login, &format!("{{{{if .Error}}}}{{{{.Eror}}}}{{{{end}}}}{FORM}")).contains("no field"));
    assert!(fault(Page::Chooser, "{{range .Providers}}{{.Url}}{{end}}").contains("no field"));
    assert!(fault(Page::Error, "{{.Providers}}").contains("no field"));
    assert!(fault(Page::Error, " \n").contains("empty"));
}

#[test]
fn the_browsers_language_is_used_and_a_link_puts_no_words_on_the_page() {
    let template = Template::parse("{{.Locale.Password}}|{{.ErrorCode}}|{{.Error}}").unwrap();
    let page = |header, reason| {
        let form = LoginForm { error: "ours", reason, ..LoginForm::default() };
        template.render(&Content::Login(form), Language::preferred_by(header)).unwrap()
    };
    assert_eq!(
        page("de, en;q=0.5, FR-ca;q=0.8, es;q=0.8", "user_required"),
        "Mot de passe|user_required|Saisissez votre identifiant."
    );
    assert_eq!(page("ja;q=0, zh;q=x", "user_required"), "Password|user_required|ours");
    assert_eq!(page("", "call us"), "Password|authentication_error|ours");
}

/// Random templates are made from these. `{{.X}}` is repeated so that most of them print a value.
const PARTS: [&str; 40] = [
    "{{.X}}",
    "{{.X}}",
    "{{.X}}",
    "{{.X}}",
    "<p ",
    "<script>",
    "</script>",
    "<style>",
    "</style>",
    "<!--",
    "-->",
    "<",
    ">",
    "</",
    "href=",
    "onclick=",
    "style=",
    "=",
    "\"",
    "'",
    "`",
    "${",
    "}",
    "/",
    "/*",
    "*/",
    "\\",
    "url(",
    ")",
    " ",
    "\n",
    "é",
    "{{",
    "}}",
    "{{if .X}}",
    "{{range .List}}",
    "{{else}}",
    "{{end}}",
    "$",
    "(",
];

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn no_template_panics_or_lets_a_value_add_markup(parts in prop::collection::vec(prop::sample::select(&PARTS[..]), 0..10)) {
        let source = parts.concat();
        let markup = |page: String| page.matches(['<', '>', '"', '\'']).collect::<String>();
        prop_assert_eq!(render_with(&source, "x\"'><x></script>-->").map(markup), render(&source).map(markup));
    }
}

#[test]
fn fuzzed_templates_keep_a_value_escaped() {
    let seeds = [
        r#"<a href="/{{.X}}?q={{.X | urlquery}}" title='{{.X}}' id={{.X}}>{{- .X | html -}}</a><!-- {{.X}} -->"#,
        r#"<script>f({{.X}}, '{{.X}}', /{{.X}}/, `${ {{.X}} }`)</script><p onclick="f('{{print .X 'a' 0x1F}}')">"#,
        r#"<style>p { content: "{{.X}}"; top: url({{.X}}) }</style>{{printf "%3s %q" .X (slice .X 1)}}"#,
        r#"{{define "t"}}{{.}}{{end}}{{range $i, $p := .List}}{{template "t" $.X}}{{else}}{{/* a */}}{{end}}"#,
        r#"{{$x := .X}}{{if eq $x "\u00e9"}}1{{else if and $x (len .List)}}{{with $x}}{{.}}{{end}}{{end}}"#,
    ];
    let words = "{{.X}}|{{|}}|{{end}}|{{else}}|{{if .X}}|<|>|<script>|</script>|<!--|/*|`|$| js | html ";
    let markup = ["qz<zq", "qz>zq", "qz\"zq", "qz'zq"];
    portcullis_fuzz::fuzz_text(2000, &seeds, words, |source| match render_with(source, &markup.concat()) {
        Ok(page) => {
            assert!(!markup.iter().any(|raw| page.contains(raw)), "{page}");
            Ok(page.matches("qz").count().min(32))
        }
        Err(fault) => {
            assert!(!fault.contains("qz") && !fault.contains(char::is_control), "{fault:?}");
            Err(fault.split(' ').skip(2).take(2).filter(|word| !word.contains('"')).collect::<String>())
        }
    });
}
