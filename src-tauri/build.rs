//! Tauri's build step, for a layout with `tauri.conf.json` at the root.

use std::error::Error;

use tauri_build::Attributes;

fn main() -> Result<(), Box<dyn Error>> {
    // The Rust code must build, and its tests run, on a machine that has never built the pages.
    std::fs::create_dir_all("ui/dist")?;
    println!("cargo:rerun-if-changed=ui/dist");
    println!("cargo:rerun-if-changed=src-tauri/capabilities");
    Ok(tauri_build::try_build(Attributes::new().capabilities_path_pattern("src-tauri/capabilities/*.json"))?)
}
