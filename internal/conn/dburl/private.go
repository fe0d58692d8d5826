package dburl

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
)

// MakePrivate lets only their owner read a SQLite database's files, and does nothing for a server.
// It creates the database if there is none, since SQLite gives the other files the mode of that one.
func (d *Database) MakePrivate() error {
	if !d.SQLite {
		return nil
	}
	// A file that exists is never opened: closing it would drop the locks that SQLite holds in this process.
	if created, err := os.OpenFile(d.path, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
		return created.Close()
	}
	path, err := filepath.EvalSymlinks(d.path)
	if err != nil {
		return err
	}
	for _, file := range []string{path, path + "-wal", path + "-shm"} {
		info, err := os.Stat(file)
		if err == nil && info.Mode().IsRegular() && info.Mode()&0o077 != 0 {
			err = os.Chmod(file, info.Mode()&^0o077)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}
