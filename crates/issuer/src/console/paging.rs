//! Cuts a long list into pages, and searches it.

use portcullis_replica::Params;

pub(super) const PAGE_SIZE: usize = 50;

/// The links are queries, which keep the page's other parameters.
pub(super) struct Pager {
    pub previous: Option<String>,
    pub next: Option<String>,
    pub summary: String,
}

impl Pager {
    /// Takes from `items` the page that starts at the query's `from`.
    pub fn cut<T>(items: Vec<T>, query: &Params) -> (Vec<T>, Self) {
        let total = items.len();
        let last_start = total.saturating_sub(1) / PAGE_SIZE * PAGE_SIZE;
        let start = query.text("from").parse::<usize>().unwrap_or(0).min(last_start);
        let end = total.min(start + PAGE_SIZE);
        let link = |from: usize| query.clone().with("from", &from.to_string()).encode();
        let pager = Self {
            previous: (start > 0).then(|| link(start.saturating_sub(PAGE_SIZE))),
            next: (end < total).then(|| link(end)),
            summary: format!("{} to {end} of {total}", start + 1),
        };
        (items.into_iter().skip(start).take(PAGE_SIZE).collect(), pager)
    }

    /// For a list that the identity core pages. `cursor` is the parameter that says where a page starts.
    pub fn by_cursor(query: &Params, cursor: &str, next: Option<String>) -> Self {
        let link = |value: &str| query.clone().with(cursor, value).encode();
        Self { previous: query.get(cursor).map(|_| link("")), next: next.as_deref().map(link), summary: String::new() }
    }
}

/// Returns a test of whether a text holds the query's `search`, in any case.
pub(super) fn search_in(query: &Params) -> impl Fn(&str) -> bool + use<> {
    let search = query.text("search").trim().to_lowercase();
    move |text| search.is_empty() || text.to_lowercase().contains(&search)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn pages_cover_the_list_and_keep_the_search() {
        let cut = |query: &str| Pager::cut(Vec::from_iter(0..120), &Params::parse(query));
        let (items, pager) = cut("search=a%26b&from=50");
        assert_eq!(items, Vec::from_iter(50..100));
        assert_eq!(pager.previous.unwrap(), "search=a%26b&from=0");
        assert_eq!(pager.next.unwrap(), "search=a%26b&from=100");
        let (items, pager) = cut("from=18446744073709551615");
        assert_eq!((items.len(), pager.next, pager.summary.as_str()), (20, None, "101 to 120 of 120"));
        assert_eq!(cut("from=-1").1.previous, None);
        assert!(Pager::cut(Vec::<u8>::new(), &Params::default()).0.is_empty());
    }
}
