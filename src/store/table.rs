//! Typed records under key prefixes, and changes that are written together or not at all.

use std::fs;
use std::marker::PhantomData;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;

/// Present from the start, so a database without it has lost its content.
pub(super) const SEAL: &str = "seal";

pub struct Table<T>(&'static str, PhantomData<fn() -> T>);

impl<T> Table<T> {
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    fn key(&self, key: &str) -> String {
        format!("{}/{key}", self.0)
    }
}

fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).context("a record in the database is damaged")
}

impl Store {
    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        self.database.get(table.key(key))?.map(|bytes| decode(&bytes)).transpose()
    }

    /// In the order of their keys.
    pub fn all<T: DeserializeOwned>(&self, table: &Table<T>) -> Result<Vec<T>> {
        self.database.scan_prefix(table.key("")).values().map(|bytes| decode(&bytes?)).collect()
    }

    pub fn keys<T>(&self, table: &Table<T>, prefix: &str) -> Result<Vec<String>> {
        self.database
            .scan_prefix(table.key(prefix))
            .keys()
            .map(|key| Ok(String::from_utf8_lossy(&key?[table.0.len() + 1..]).into_owned()))
            .collect()
    }

    pub fn change<R>(&self, changes: impl FnOnce(&mut Transaction) -> Result<R>) -> Result<R> {
        let _only_writer = self.writing.lock();
        let mut transaction = Transaction { store: self, pending: FxHashMap::default() };
        let result = changes(&mut transaction)?;
        let mut batch = sled::Batch::default();
        for (key, value) in transaction.pending {
            match value {
                Some(value) => batch.insert(key.as_bytes(), value),
                None => batch.remove(key.as_bytes()),
            }
        }
        self.database.apply_batch(batch).context("cannot write the database")?;
        Ok(result)
    }
}

pub struct Transaction<'a> {
    store: &'a Store,
    pending: FxHashMap<String, Option<Vec<u8>>>,
}

impl Transaction<'_> {
    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        match self.pending.get(&table.key(key)) {
            Some(pending) => pending.as_deref().map(decode).transpose(),
            None => self.store.get(table, key),
        }
    }

    pub fn put<T: Serialize>(&mut self, table: &Table<T>, key: &str, value: &T) -> Result<()> {
        self.pending.insert(table.key(key), Some(serde_json::to_vec(value)?));
        Ok(())
    }

    pub fn remove<T>(&mut self, table: &Table<T>, key: &str) {
        self.pending.insert(table.key(key), None);
    }

    /// Changes a record if it is there, and gives its new value.
    pub fn update<T: Serialize + DeserializeOwned>(
        &mut self,
        table: &Table<T>,
        key: &str,
        change: impl FnOnce(&mut T),
    ) -> Result<Option<T>> {
        let Some(mut value) = self.get(table, key)? else { return Ok(None) };
        change(&mut value);
        self.put(table, key, &value)?;
        Ok(Some(value))
    }
}

/// A copy of sled's files while it opens them, removed when dropped.
pub(super) struct Backup {
    original: PathBuf,
    copy: PathBuf,
}

impl Backup {
    pub fn of(original: &Path) -> Result<Self> {
        let backup = Self { original: original.to_owned(), copy: original.with_extension("opening") };
        let _ = fs::remove_dir_all(&backup.copy);
        fs::create_dir(&backup.copy)?;
        for entry in fs::read_dir(original)? {
            let path = entry?.path();
            if path.is_file() {
                fs::copy(&path, backup.copy.join(path.file_name().unwrap_or_default()))?;
            }
        }
        Ok(backup)
    }

    pub fn restore(self) -> Result<()> {
        let _ = fs::rename(self.original.join("blobs"), self.copy.join("blobs"));
        fs::remove_dir_all(&self.original)?;
        Ok(fs::rename(&self.copy, &self.original)?)
    }
}

impl Drop for Backup {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.copy);
    }
}
