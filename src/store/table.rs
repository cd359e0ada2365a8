//! Typed records under key prefixes, and changes that are written together or not at all.

use std::marker::PhantomData;

use anyhow::{Context, Result};
use rustc_hash::FxHashMap;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;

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
        self.database.read(|database| database.get(table.key(key))?.map(|bytes| decode(&bytes)).transpose())
    }

    /// In the order of their keys.
    pub fn all<T: DeserializeOwned>(&self, table: &Table<T>) -> Result<Vec<T>> {
        self.all_under(table, "")
    }

    pub fn all_under<T: DeserializeOwned>(&self, table: &Table<T>, prefix: &str) -> Result<Vec<T>> {
        self.database
            .read(|database| database.scan_prefix(table.key(prefix)).values().map(|bytes| decode(&bytes?)).collect())
    }

    pub fn keys<T>(&self, table: &Table<T>, prefix: &str) -> Result<Vec<String>> {
        let own = |key: sled::Result<sled::IVec>| Ok(String::from_utf8_lossy(&key?[table.0.len() + 1..]).into_owned());
        self.database.read(|database| database.scan_prefix(table.key(prefix)).keys().map(own).collect())
    }

    /// Fails with `DiskFull`, having changed nothing, while there is no room.
    pub fn change<R>(&self, changes: impl FnOnce(&mut Transaction) -> Result<R>) -> Result<R> {
        let mut writer = self.writer.lock();
        self.database.make_writable(&mut writer)?;
        let mut transaction = Transaction { store: self, pending: FxHashMap::default(), is_durable: true };
        let result = changes(&mut transaction)?;
        let mut batch = sled::Batch::default();
        for (key, value) in transaction.pending {
            match value {
                Some(value) => batch.insert(key.as_bytes(), value),
                None => batch.remove(key.as_bytes()),
            }
        }
        self.database.write(&mut writer, batch, transaction.is_durable)?;
        Ok(result)
    }
}

pub struct Transaction<'a> {
    pub(super) store: &'a Store,
    pending: FxHashMap<String, Option<Vec<u8>>>,
    is_durable: bool,
}

impl Transaction<'_> {
    /// Does not wait for the disk, so a kill in the next half second undoes the changes.
    pub fn may_be_lost(&mut self) {
        self.is_durable = false;
    }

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
