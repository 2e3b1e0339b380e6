package picnic

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"sync/atomic"
	"time"
)

const timeBetweenLooks = time.Second

// profileFile keeps up with a profile whose file is replaced while the client runs.
type profileFile struct {
	path string
	// The last usable credential. It is a new pointer only when that has changed.
	profile atomic.Pointer[profile]
	// Makes the next look due at once.
	isDoubted atomic.Bool

	mutex    sync.Mutex
	lastLook time.Time
}

func followProfile(path string) (*profileFile, error) {
	path, err := absolute(path)
	if err != nil {
		return nil, err
	}
	profile, err := loadProfile(path)
	if err != nil {
		return nil, err
	}
	file := &profileFile{path: path, lastLook: time.Now()}
	file.profile.Store(profile)
	return file, nil
}

// absolute leaves links as they are, because Kubernetes replaces a file by swapping one.
func absolute(path string) (string, error) {
	if runtime.GOOS == "windows" {
		return filepath.Abs(path)
	}
	if path == "" || filepath.IsAbs(path) {
		return path, nil
	}
	// filepath.Abs would drop "link/..", and so name another file.
	folder, err := os.Getwd()
	if err == nil {
		// The program stays in this folder even if a link that led to it is swapped.
		folder, err = filepath.EvalSymlinks(folder)
	}
	return folder + "/" + path, err
}

func (f *profileFile) lookIfDue() {
	// While one goroutine reads the file, the others go on with the credential in use.
	if f.mutex.TryLock() {
		defer f.mutex.Unlock()
		if f.isDoubted.Load() || time.Since(f.lastLook) >= timeBetweenLooks {
			f.read()
		}
	}
}

func (f *profileFile) look() {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	f.read()
}

func (f *profileFile) read() {
	f.lastLook = time.Now()
	f.isDoubted.Store(false)
	// Its writer may be halfway through, and the credential in use may well still work.
	if profile, err := reloadProfile(f.path, f.profile.Load()); err == nil {
		f.profile.Store(profile)
	}
}
