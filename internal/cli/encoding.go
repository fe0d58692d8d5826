package cli

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"unicode/utf8"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// pipeCheck is how much of a pipe, which cannot be read twice, is held back and checked before any of it is used.
const pipeCheck = 16 << 20

// textEncoding is the value of --encoding. Its zero value is UTF-8. A byte order mark overrides it.
type textEncoding struct{ named encoding.Encoding }

func (e *textEncoding) addFlag(cmd *cobra.Command) {
	cmd.Flags().Func("encoding", "the `NAME` of the file's encoding, if it is not UTF-8: gbk, big5, shift_jis, windows-1252", func(name string) (err error) {
		if e.named, err = htmlindex.Get(name); err != nil {
			return errors.New("give a name such as gbk, big5, shift_jis or windows-1252")
		}
		return nil
	})
}

// decode returns a file's text in UTF-8. It checks the file first, since some lines in another encoding pass for UTF-8.
func (e textEncoding) decode(in io.Reader) (io.Reader, error) {
	if file, ok := in.(io.Seeker); ok {
		if start, err := file.Seek(0, io.SeekCurrent); err == nil {
			if err := e.check(in, math.MaxInt64); err != nil {
				return nil, err
			}
			_, err = file.Seek(start, io.SeekStart)
			return e.reader(in), err
		}
	}
	var held bytes.Buffer
	if err := e.check(io.TeeReader(in, &held), pipeCheck); err != nil {
		return nil, err
	}
	return e.reader(io.MultiReader(&held, in)), nil
}

func (e textEncoding) reader(in io.Reader) io.Reader {
	var decoder transform.Transformer = transform.Nop
	if e.named != nil {
		decoder = e.named.NewDecoder()
	}
	return transform.NewReader(in, unicode.BOMOverride(decoder))
}

// check names the first line, within limit bytes, that is not in the encoding.
func (e textEncoding) check(in io.Reader, limit int64) error {
	text := bufio.NewReaderSize(e.reader(in), 64<<10)
	for line := 1; limit > 0; {
		r, size, err := text.ReadRune()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return fmt.Errorf("it cannot be read to its end: %w", err)
		case r == '\n':
			line++
		case r == utf8.RuneError && e.named != nil:
			return fmt.Errorf("line %d is not in the encoding that --encoding names; name another, or save the file as UTF-8", line)
		case r == utf8.RuneError && size == 1:
			return fmt.Errorf("line %d is not UTF-8; save the file as UTF-8 text, which Excel calls CSV UTF-8, or name its encoding, as in --encoding gbk or --encoding windows-1252", line)
		}
		limit -= int64(size)
	}
	return nil
}
