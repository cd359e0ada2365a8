//! Typed records under key prefixes, and changes that are written together or not at all.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::Store;
use super::database::Database;
use super::seal::{self, Seal};

pub struct Table<T>(&'static str, PhantomData<fn() -> T>);

impl<T> Table<T> {
    pub const fn new(name: &'static str) -> Self {
        Self(name, PhantomData)
    }

    pub(super) fn key(&self, key: &str) -> String {
        format!("{}/{key}", self.0)
    }
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_json::from_slice(bytes).context("a record in the database is damaged")
}

impl Store {
    /// For reading only: changes to it go nowhere.
    pub fn view(&self) -> Transaction<'_> {
        Transaction::on(Some(&self.database), Seal::default())
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        self.view().get(table, key)
    }

    /// In the order of their keys.
    pub fn all<T: DeserializeOwned>(&self, table: &Table<T>) -> Result<Vec<T>> {
        self.database
            .read(|database| database.scan_prefix(table.key("")).values().map(|bytes| decode(&bytes?)).collect())
    }

    pub fn keys<T>(&self, table: &Table<T>, prefix: &str) -> Result<Vec<String>> {
        let own = |key: sled::Result<sled::IVec>| Ok(String::from_utf8_lossy(&key?[table.0.len() + 1..]).into_owned());
        self.database.read(|database| database.scan_prefix(table.key(prefix)).keys().map(own).collect())
    }

    /// Fails with `DiskFull`, having changed nothing, while there is no room.
    pub fn change<R>(&self, changes: impl FnOnce(&mut Transaction) -> Result<R>) -> Result<R> {
        let mut writer = self.writer.lock();
        self.database.make_writable(&mut writer)?;
        let seal = self.database.read(|database| decode(&database.get(seal::KEY)?.unwrap_or_default()))?;
        let mut transaction = Transaction::on(Some(&self.database), seal);
        let result = changes(&mut transaction)?;
        let revises_findings = transaction.revises_findings;
        let is_durable = transaction.is_durable || revises_findings;
        let (batch, seal) = transaction.into_batch()?;
        self.database.write(&mut writer, batch, is_durable)?;
        self.revision.fetch_add(revises_findings.into(), Ordering::SeqCst);
        if is_durable {
            // The commit stands in any case, and the caller must not take it for failed.
            seal.write_witness(&self.folder).unwrap_or_else(|error| tracing::warn!("{error:#}"));
        }
        Ok(result)
    }
}

pub struct Transaction<'a> {
    /// `None` while a new database is put together.
    base: Option<&'a Database>,
    pending: BTreeMap<String, Option<Vec<u8>>>,
    is_durable: bool,
    pub(super) revises_findings: bool,
    pub(super) seal: Seal,
}

impl<'a> Transaction<'a> {
    pub(super) fn on(base: Option<&'a Database>, last: Seal) -> Self {
        Self {
            base,
            pending: BTreeMap::new(),
            is_durable: true,
            revises_findings: false,
            seal: Seal { commit: last.commit + 1, ..last },
        }
    }

    /// Does not wait for the disk, so a kill in the next half second undoes the changes. A change to a finding
    /// that is more than a count is waited for all the same.
    pub fn may_be_lost(&mut self) {
        self.is_durable = false;
    }

    fn stored(&self, key: &str) -> Result<Option<sled::IVec>> {
        self.base.map_or(Ok(None), |base| base.read(|database| Ok(database.get(key)?)))
    }

    pub fn get<T: DeserializeOwned>(&self, table: &Table<T>, key: &str) -> Result<Option<T>> {
        match self.pending.get(&table.key(key)) {
            Some(pending) => pending.as_deref().map(decode).transpose(),
            None => self.stored(&table.key(key))?.as_deref().map(decode).transpose(),
        }
    }

    /// The records whose keys start with `prefix`, by the rest of their keys.
    pub fn under<T: DeserializeOwned>(&self, table: &Table<T>, prefix: &str) -> Result<BTreeMap<String, T>> {
        let (prefix, mut found) = (table.key(prefix), BTreeMap::new());
        if let Some(base) = self.base {
            base.read(|database| {
                database.scan_prefix(&prefix).try_for_each(|record| {
                    let (key, value) = record?;
                    found.insert(String::from_utf8_lossy(&key[prefix.len()..]).into_owned(), decode(&value)?);
                    Ok(())
                })
            })?;
        }
        for (key, value) in self.pending.range(prefix.clone()..) {
            let Some(rest) = key.strip_prefix(&prefix) else { break };
            match value {
                Some(value) => found.insert(rest.into(), decode(value)?),
                None => found.remove(rest),
            };
        }
        Ok(found)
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

    /// With the seal that the database has once the batch is applied.
    pub(super) fn into_batch(mut self) -> Result<(sled::Batch, Seal)> {
        let mut batch = sled::Batch::default();
        for (key, value) in std::mem::take(&mut self.pending) {
            for bytes in self.stored(&key)?.as_deref().into_iter().chain(value.as_deref()) {
                self.seal.toggle_record(key.as_bytes(), bytes);
            }
            match value {
                Some(value) => batch.insert(key.as_bytes(), value),
                None => batch.remove(key.as_bytes()),
            }
        }
        batch.insert(seal::KEY, serde_json::to_vec(&self.seal)?);
        Ok((batch, self.seal))
    }
}
