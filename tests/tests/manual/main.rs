//! The README and the pages under docs: their links lead somewhere, and their examples run.

mod examples;

use std::{
    fs,
    path::{Path, PathBuf},
};

fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().unwrap()
}

/// Each with its text. The README is first.
fn pages() -> Vec<(PathBuf, String)> {
    let mut paths =
        Vec::from_iter(fs::read_dir(root().join("docs")).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths.insert(0, root().join("README.md"));
    paths.into_iter().map(|path| (path.clone(), fs::read_to_string(path).unwrap())).collect()
}

fn anchor(heading: &str) -> String {
    let kept = |letter: &char| letter.is_alphanumeric() || " -_".contains(*letter);
    String::from_iter(heading.trim_start_matches('#').trim().chars().filter(kept))
        .to_lowercase()
        .replace(' ', "-")
}

#[test]
fn each_link_leads_to_a_file_and_a_heading() {
    let mut broken = Vec::new();
    for (page, text) in pages() {
        let prose =
            String::from_iter(text.split("```").step_by(2).flat_map(|it| it.split('`').step_by(2)));
        let links = prose.split("](").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0));
        for link in links.filter(|link| !link.contains("://")) {
            let (file, wanted) = link.split_once('#').unwrap_or((link, ""));
            let path = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = |text: String| {
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted)
            };
            if !path.exists()
                || !(wanted.is_empty() || fs::read_to_string(path).is_ok_and(has_heading))
            {
                broken.push(format!("{}: {link}", page.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_readme_lists_each_page() {
    let pages = pages();
    for (page, _) in &pages[1..] {
        let link = format!("](docs/{})", page.file_name().unwrap().display());
        acctrace_tests::assert_contains(&pages[0].1, &link);
    }
}
