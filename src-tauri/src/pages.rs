//! A debug build takes its pages from the folder `BRANCHLINE_UI`, so that an edit to them needs no Rust compiler.

use std::borrow::Cow;
use std::path::{Component, Path, PathBuf};

use tauri::utils::assets::{AssetKey, AssetsIter, CspHash};
use tauri::{Assets, Context, Wry};

struct Folder(PathBuf);

pub fn read_from_folder(context: &mut Context) {
    if let Some(folder) = std::env::var_os("BRANCHLINE_UI") {
        context.set_assets(Box::new(Folder(folder.into())));
    }
}

impl Assets<Wry> for Folder {
    fn get(&self, key: &AssetKey) -> Option<Cow<'_, [u8]>> {
        let below = Path::new(key.as_ref()).components().filter(|part| matches!(part, Component::Normal(_)));
        std::fs::read(self.0.join(PathBuf::from_iter(below))).ok().map(Cow::Owned)
    }

    fn iter(&self) -> Box<AssetsIter<'_>> {
        Box::new(std::iter::empty())
    }

    fn csp_hashes(&self, _: &AssetKey) -> Box<dyn Iterator<Item = CspHash<'_>> + '_> {
        Box::new(std::iter::empty())
    }
}
