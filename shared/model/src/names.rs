//! Pairs the names of two databases: `InvoiceLine` is `invoice_line`, as long as nothing else is.

use std::collections::HashMap;

/// A name without case, underscores or the dot after a schema.
pub fn loose_name(name: &str) -> String {
    name.chars().filter(|c| !matches!(c, '_' | '.')).flat_map(char::to_lowercase).collect()
}

/// For each of `ours`, its position in `theirs`. Equal names pair first. The rest pair by [`loose_name`] where
/// exactly one is left on each side, so both ends reach the same pairs.
pub fn match_names<A: AsRef<str>, B: AsRef<str>>(ours: &[A], theirs: &[B]) -> Vec<Option<usize>> {
    let exact: HashMap<&str, usize> = theirs.iter().enumerate().map(|(at, name)| (name.as_ref(), at)).collect();
    let mut pairs: Vec<Option<usize>> = ours.iter().map(|name| exact.get(name.as_ref()).copied()).collect();
    let mut free = vec![true; theirs.len()];
    pairs.iter().flatten().for_each(|&at| free[at] = false);

    let mut groups: HashMap<String, (Vec<usize>, Vec<usize>)> = HashMap::new();
    for (at, name) in ours.iter().enumerate().filter(|(at, _)| pairs[*at].is_none()) {
        groups.entry(loose_name(name.as_ref())).or_default().0.push(at);
    }
    for (at, name) in theirs.iter().enumerate().filter(|(at, _)| free[*at]) {
        groups.entry(loose_name(name.as_ref())).or_default().1.push(at);
    }
    for (left, right) in groups.values() {
        if let ([our], [their]) = (left.as_slice(), right.as_slice()) {
            pairs[*our] = Some(*their);
        }
    }
    pairs
}

/// As [`match_names`], for tables as a user spells them: PostgreSQL's default schema may be named or left out.
pub fn match_tables<A: AsRef<str>, B: AsRef<str>>(ours: &[A], theirs: &[B]) -> Vec<Option<usize>> {
    fn bare<T: AsRef<str>>(names: &[T]) -> Vec<&str> {
        names.iter().map(|name| name.as_ref().strip_prefix("public.").unwrap_or(name.as_ref())).collect()
    }
    match_names(&bare(ours), &bare(theirs))
}

/// The position among `tables` of the one that `name` means.
pub fn find_table<T: AsRef<str>>(name: &str, tables: &[T]) -> Option<usize> {
    match_tables(&[name], tables).pop().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_and_underscores_are_ignored() {
        assert_eq!(
            match_names(&["InvoiceLine", "sales.orders"], &["sales_orders", "invoice_line"]),
            [Some(1), Some(0)]
        );
    }

    #[test]
    fn the_default_schema_may_be_named_on_either_side() {
        assert_eq!(find_table("public.Orders", &["sales.orders", "orders"]), Some(1));
        assert_eq!(find_table("orders", &["sales.orders", "public.orders"]), Some(1));
    }

    #[test]
    fn ambiguous_names_pair_with_nothing() {
        assert_eq!(match_names(&["a_b", "ab_"], &["AB"]), [None, None]);
        assert_eq!(match_names(&["AB"], &["a_b", "ab_"]), [None]);
    }

    #[test]
    fn an_equal_name_wins_over_a_similar_one() {
        assert_eq!(match_names(&["a_b", "ab"], &["ab", "A_B"]), [Some(1), Some(0)]);
    }
}
