//! Changes `branchline.toml` and keeps the administrator's comments and layout.

use std::path::PathBuf;

use branchline_link::files;
use branchline_model::find_table;
use toml_edit::{DocumentMut, Item, Table, TableLike, Value};

use super::{Config, DomainName, text_of};
use crate::{Error, Result};

const HEADING: &str = "# Branchline's settings for this node. A running `branchline run` picks up changes by itself.\n";

pub(crate) struct Editor {
    path: PathBuf,
    document: DocumentMut,
    /// Only a new file gets one.
    heading: &'static str,
}

impl Editor {
    pub fn open(path: PathBuf) -> Result<Self> {
        let text = text_of(&path)?;
        Config::parse(&path, &text)?;
        let document = text.parse().map_err(|_| Error::usage(format!("{} is not valid TOML.", path.display())))?;
        Ok(Self { path, document, heading: if text.is_empty() { HEADING } else { "" } })
    }

    /// Sets the last of `keys`, and makes the sections above it.
    pub fn set(&mut self, keys: &[&str], value: impl Into<Value>) {
        let Some((key, sections)) = keys.split_last() else { return };
        let mut table: &mut dyn TableLike = self.document.as_table_mut();
        let mut inline = false;
        for name in sections {
            let mut section = Table::new();
            section.set_implicit(true);
            let empty = if inline { section.into_inline_table().into() } else { Item::Table(section) };
            let item = table.entry(name).or_insert(empty);
            inline = item.is_inline_table();
            // The file has been read as a configuration, in which every section is a table.
            let Some(inner) = item.as_table_like_mut() else { return };
            table = inner;
        }
        let mut value = value.into();
        match table.get_mut(key).and_then(Item::as_value_mut) {
            Some(old) => {
                *value.decor_mut() = old.decor().clone();
                *old = value;
            }
            None => drop(table.insert(key, value.into())),
        }
    }

    /// A domain's settings, without its addresses, as text for [`Editor::restore`].
    pub fn rules_of(&self, domain: &DomainName) -> String {
        let section = self.document.get("domains").and_then(|domains| domains.get(&domain.0));
        let mut rules = DocumentMut::new();
        for (key, item) in section.and_then(Item::as_table_like).into_iter().flat_map(TableLike::iter) {
            if !["database", "upstream"].contains(&key) {
                rules.insert(key, item.clone());
            }
        }
        rules.to_string()
    }

    /// Adds those of the rules that the file does not set.
    pub fn restore(&mut self, domain: &DomainName, rules: &str) {
        self.fill(&["domains", &domain.0], rules.parse::<DocumentMut>().unwrap_or_default().as_table());
    }

    fn fill(&mut self, section: &[&str], from: &dyn TableLike) {
        for (key, item) in from.iter() {
            let keys = [section, &[key]].concat();
            let absent = self.get(&keys).is_none();
            match (item.as_table_like(), item.as_value()) {
                (Some(inner), _) => self.fill(&keys, inner),
                (_, Some(value)) if absent => self.set(&keys, value.clone().decorated(" ", "")),
                _ => {}
            }
        }
    }

    pub fn remove(&mut self, keys: &[&str]) {
        let Some((key, sections)) = keys.split_last() else { return };
        let top: &mut dyn TableLike = self.document.as_table_mut();
        if let Some(table) = sections.iter().try_fold(top, |table, name| table.get_mut(name)?.as_table_like_mut()) {
            table.remove(key);
        }
    }

    fn get(&self, keys: &[&str]) -> Option<&Item> {
        keys.iter().try_fold(self.document.as_item(), |item, key| item.get(key))
    }

    /// The name of a table's section. The administrator may have spelled it another way.
    pub fn section_of(&self, domain: &DomainName, table: &str) -> String {
        let sections = self.get(&["domains", &domain.0, "tables"]).and_then(Item::as_table_like);
        let names: Vec<_> = sections.into_iter().flat_map(TableLike::iter).map(|(name, _)| name).collect();
        find_table(table, &names).map_or(table, |at| names[at]).to_owned()
    }

    /// Sets a rule that the file leaves to review. Returns whether it did.
    pub fn settle(&mut self, domain: &DomainName, table: &str, key: &str, value: &str) -> bool {
        let keys = ["domains", &domain.0, "tables", &self.section_of(domain, table), key];
        let open = self.get(&keys).and_then(Item::as_str).is_none_or(|rule| rule == "review");
        if open {
            self.set(&keys, value);
        }
        open
    }

    /// As [`Editor::preview`], for a value that was just set: a mistake is on no line of the file.
    pub fn checked(&self) -> Result<Config> {
        Config::judge(&self.document.to_string()).map_err(|(_, what)| Error::usage(format!("Not saved: {what}.")))
    }

    /// What the file will say once it is saved.
    pub fn preview(&self) -> Result<Config> {
        Config::parse(&self.path, &self.document.to_string())
    }

    pub fn save(&self) -> Result<()> {
        self.preview()?;
        Ok(files::write(&self.path, format!("{}{}", self.heading, self.document).as_bytes())?)
    }
}
