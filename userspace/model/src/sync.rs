//! Locking without regard to poison.

use std::sync::{Mutex, MutexGuard, PoisonError};

/// For values that each use leaves whole, so that a panic elsewhere is no reason to refuse them.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
