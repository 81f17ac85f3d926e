//! `fs/*` and `fuzzyFileSearch`.

use std::fs;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::KB;
use crate::{
    Outcome,
    app::{length, string},
    ensure,
    inputs::Inputs,
    meter::Cost,
    site::Site,
    table::Row,
};

pub fn rows() -> Vec<Row> {
    vec![
        Row::new("fs/readFile", (500, "KB"), async |site, n| {
            let bytes = Inputs::new().bytes(n * KB);
            site.write("file", &bytes)?;
            let (read, cost) = time(site, "fs/readFile", json!({"path": site.work.join("file")})).await?;
            ensure(BASE64_STANDARD.decode(string(&read["dataBase64"]))? == bytes, "other bytes came").map(|()| cost)
        }),
        Row::new("fs/writeFile", (500, "KB"), async |site, n| {
            let (bytes, path) = (Inputs::new().bytes(n * KB), site.work.join("file"));
            let params = json!({"path": path, "dataBase64": BASE64_STANDARD.encode(&bytes)});
            let (_, cost) = time(site, "fs/writeFile", params).await?;
            ensure(fs::read(path)? == bytes, "other bytes were written").map(|()| cost)
        }),
        Row::new("fs/readDirectory", (200, "files"), async |site, n| {
            (0..n).try_for_each(|number| site.write(format!("flat/{number}"), ""))?;
            let (listed, cost) = time(site, "fs/readDirectory", json!({"path": site.work.join("flat")})).await?;
            ensure(length(&listed["entries"]) == n, "entries are missing").map(|()| cost)
        }),
        Row::new("fs/copy", (200, "files"), copy),
        Row::new("fs/remove", (200, "files"), async |site, n| {
            Inputs::new().tree(site, n)?;
            let (_, cost) = time(site, "fs/remove", json!({"path": site.work.join("src")})).await?;
            ensure(!site.work.join("src").exists(), "the folder is still there").map(|()| cost)
        }),
        Row::new("fuzzyFileSearch: a name typed in", (500, "files"), search),
    ]
}

async fn time(site: &Site<'_>, method: &str, params: Value) -> Outcome<(Value, Cost)> {
    site.time(site.app.ask(method, params)).await
}

async fn copy(site: &Site<'_>, files: usize) -> Outcome<Cost> {
    let paths = Inputs::new().tree(site, files)?;
    let (from, to) = (site.work.join("src"), site.work.with_file_name("src"));
    let (_, cost) =
        time(site, "fs/copy", json!({"sourcePath": from, "destinationPath": to, "recursive": true})).await?;
    for path in paths {
        ensure(site.read(format!("../{path}"))? == site.read(&path)?, format!("the copy of {path} differs"))?;
    }
    Ok(cost)
}

/// A search for each letter, of which the first walks the tree.
async fn search(site: &Site<'_>, files: usize) -> Outcome<Cost> {
    let (wanted, mut found) = ("src/part0/rookery.rs", Value::Null);
    Inputs::new().tree(site, files)?;
    site.write(wanted, "")?;
    let typing = async {
        for query in (1..="rookery".len()).map(|letters| &"rookery"[..letters]) {
            found = site.app.ask("fuzzyFileSearch", json!({"query": query, "roots": [site.work]})).await?;
        }
        Ok(())
    };
    let ((), cost) = site.time(typing).await?;
    ensure(found["files"][0]["path"] == wanted, found).map(|()| cost)
}
