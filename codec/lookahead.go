package codec

import (
	"encoding/binary"
	"io"
	"slices"
)

// remainder gives random access to what r has yet to yield, or nil if it cannot.
func remainder(r io.Reader) (*io.SectionReader, error) {
	file, ok := r.(interface {
		io.ReaderAt
		Size() int64
	})
	if !ok {
		return nil, nil
	}
	var start int64
	if seeker, ok := r.(io.Seeker); ok {
		var err error
		if start, err = seeker.Seek(0, io.SeekCurrent); err != nil {
			return nil, err
		}
	}
	return io.NewSectionReader(file, start, file.Size()-start), nil
}

// lookAhead reads the dictionaries that follow a file's first batch, if that
// batch may need them. Polars puts them there.
func (r *Reader) lookAhead(file *io.SectionReader) error {
	missing := false
	for _, d := range r.dictionaries {
		missing = missing || d.usage.present == 0
	}
	if !missing {
		return nil
	}
	offsets, err := dictionaryOffsets(file)
	if err != nil {
		return err
	}
	end := r.framer.offset
	for _, at := range offsets {
		if at < r.framer.offset {
			continue
		}
		if at < end || at > file.Size() {
			return damaged("the footer lists a dictionary at byte %d, where none can be", at)
		}
		f := framer{source: sourceAt(file, at), maxBody: r.limits.bytes}
		prefix, err := f.take(prefixBytes)
		if err != nil {
			return err
		}
		if string(prefix[:4]) != continuation {
			return damaged("no message starts at byte %d", at)
		}
		m, err := f.read(prefix)
		if err != nil {
			return err
		}
		if m.kind != kindDictionary {
			return damaged("the message at byte %d is not a dictionary", at)
		}
		// Applied early, a replacement would change the rows before it.
		if d := r.dictionaries[m.header.integer(dictionaryID, 8, 0)]; d != nil && d.usage.present > 0 && !m.header.flag(dictionaryIsDelta) {
			return damaged("the file replaces the dictionary of %q", d.field.Name)
		}
		if err := r.readDictionary(m); err != nil {
			return err
		}
		r.readEarly, end = append(r.readEarly, at), f.offset
	}
	return nil
}

func sourceAt(file *io.SectionReader, at int64) source {
	return source{reader: io.NewSectionReader(file, at, file.Size()-at), offset: at}
}

// dictionaryOffsets returns, in order, where a file's footer says its dictionaries are.
func dictionaryOffsets(file *io.SectionReader) ([]int64, error) {
	const tailBytes = int64(4 + len(fileMagic))
	end := file.Size() - tailBytes
	s := sourceAt(file, end)
	tail, err := s.take(tailBytes)
	if err != nil {
		return nil, err
	}
	if string(tail[4:]) != fileMagic {
		return nil, errCut
	}
	size := int64(binary.LittleEndian.Uint32(tail))
	if size > min(end, maxMetadataBytes) {
		return nil, damaged("the footer claims %d bytes", size)
	}
	s = sourceAt(file, end-size)
	footer, err := s.take(size)
	if err != nil {
		return nil, err
	}
	root := (&flatbuffer{data: footer}).root()
	var offsets []int64
	for block := range slices.Chunk(root.list(footerDictionaries, blockBytes), blockBytes) {
		offsets = append(offsets, int64(binary.LittleEndian.Uint64(block)))
	}
	slices.Sort(offsets)
	return offsets, root.err
}
