//! Threads build maps of over-aligned values, and the main thread drops them.
use std::collections::BTreeMap;
use std::process::Command;
use std::sync::mpsc;
use std::thread;

#[repr(align(256))]
struct Record(Vec<usize>);

fn build(seed: usize) -> BTreeMap<String, Box<Record>> {
    let record = |key: usize| Box::new(Record((0..key * seed % 700).filter(|n| n % 3 > 0).collect()));
    (0..2000).map(|key| (format!("{seed}/{key}"), record(key))).collect()
}

fn main() {
    let (sender, receiver) = mpsc::sync_channel(4);
    for worker in 0..16 {
        let sender = sender.clone();
        thread::spawn(move || (0..20).for_each(|round| sender.send(build(worker * 20 + round)).unwrap()));
    }
    drop(sender);
    let mut total = 0;
    for (key, record) in receiver.into_iter().flatten() {
        assert_eq!(&*record as *const Record as usize % 256, 0);
        total += key.len() + record.0.iter().sum::<usize>();
    }
    println!("{total} {}", Command::new("true").status().unwrap());
}
