//! Bounded caches that threads share.

use std::hash::Hash;
use std::num::NonZeroUsize;
use std::sync::Arc;

use anyhow::Result;
use lru::LruCache;
use parking_lot::Mutex;

pub fn lru<K: Hash + Eq, V>(capacity: usize) -> LruCache<K, V> {
    LruCache::sparse(NonZeroUsize::new(capacity).unwrap_or(NonZeroUsize::MIN))
}

/// Makes each value once, while threads that want other values go on.
pub struct Cache<K, V>(Mutex<LruCache<K, Slot<V>>>);
type Slot<V> = Arc<Mutex<Option<Arc<V>>>>;

impl<K: Hash + Eq, V> Cache<K, V> {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(lru(capacity)))
    }

    pub fn get(&self, key: K, make: impl FnOnce() -> Result<V>) -> Result<Arc<V>> {
        let slot = self.0.lock().get_or_insert(key, Slot::default).clone();
        let mut slot = slot.lock();
        match &*slot {
            Some(value) => Ok(value.clone()),
            None => Ok(slot.insert(Arc::new(make()?)).clone()),
        }
    }
}
