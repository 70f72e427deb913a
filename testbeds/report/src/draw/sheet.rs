//! Reading a CSV file row by row. A sheet may have millions, so names are looked up, not copied.

use std::path::Path;

use csv::{ByteRecord, Reader};
use serde::de::DeserializeOwned;
use weir_results::Error;

/// Gives `visit` each row, with its fields in the columns called `names`.
pub(super) fn each_row<T: DeserializeOwned, const N: usize>(
    path: &Path,
    names: [&str; N],
    mut visit: impl FnMut([&[u8]; N], T),
) -> Result<(), Error> {
    let mut sheet = Reader::from_path(path).map_err(Error::unreadable(path))?;
    let header = sheet.byte_headers().cloned();
    let header = header.map_err(Error::unreadable(path))?;
    let mut columns = [0; N];
    for (column, name) in columns.iter_mut().zip(names) {
        let missing = || Error::unreadable(path)(format!("it has no column `{name}`"));
        let place = header.iter().position(|field| field == name.as_bytes());
        *column = place.ok_or_else(missing)?;
    }
    let mut record = ByteRecord::new();
    let mut read = || -> csv::Result<()> {
        // The reader refuses a row that is not as long as the header.
        while sheet.read_byte_record(&mut record)? {
            let row = record.deserialize(Some(&header))?;
            visit(columns.map(|column| &record[column]), row);
        }
        Ok(())
    };
    read().map_err(Error::unreadable(path))
}
