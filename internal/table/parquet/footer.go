package parquet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/parquet-go/parquet-go/format"
)

const (
	magic     = "PAR1"
	tailBytes = 8 // the footer's length, and the magic word
)

// footer is the part of format.FileMetaData that kernflow uses. The whole of it
// takes several times the memory in a wide file.
type footer struct {
	Version   int32                  `thrift:"1,optional"`
	Schema    []format.SchemaElement `thrift:"2,required"`
	Rows      int64                  `thrift:"3,required"`
	Groups    []rowGroup             `thrift:"4,required"`
	Metadata  []keyValue             `thrift:"5,optional"`
	CreatedBy string                 `thrift:"6,optional"`
}

type keyValue struct {
	Key   string `thrift:"1,required"`
	Value string `thrift:"2,optional"`
}

type rowGroup struct {
	Chunks []chunk `thrift:"1,required"`
	Size   int64   `thrift:"2,optional"`
	Rows   int64   `thrift:"3,required"`
}

type chunk struct {
	File   string        `thrift:"1,optional"`
	Offset int64         `thrift:"2,optional,writezero"`
	Meta   chunkMetadata `thrift:"3,required"`
}

type chunkMetadata struct {
	Type             format.Type             `thrift:"1,required"`
	Encodings        []format.Encoding       `thrift:"2,optional"`
	Path             []string                `thrift:"3,optional"`
	Codec            format.CompressionCodec `thrift:"4,required"`
	Values           int64                   `thrift:"5,required"`
	UncompressedSize int64                   `thrift:"6,optional"`
	Size             int64                   `thrift:"7,required"`
	DataOffset       int64                   `thrift:"9,required"`
	DictionaryOffset int64                   `thrift:"11,optional"`
	Statistics       struct {
		Nulls int64 `thrift:"3,optional,writezero"`
	} `thrift:"12,optional,writezero"`
}

func (m *chunkMetadata) start() int64 {
	if m.DictionaryOffset > 0 && m.DictionaryOffset < m.DataOffset {
		return m.DictionaryOffset
	}
	return m.DataOffset
}

func readAt(r io.ReaderAt, at, size int64) ([]byte, error) {
	return readInto(make([]byte, size), r, at)
}

func readInto(data []byte, r io.ReaderAt, at int64) ([]byte, error) {
	n, err := r.ReadAt(data, at)
	if n == len(data) {
		return data, nil
	}
	if errors.Is(err, io.EOF) {
		err = damaged("the data ends at byte %d", at+int64(n))
	}
	return nil, err
}

func readFooter(r io.ReaderAt, size int64) (*footer, error) {
	if size < int64(len(magic))+tailBytes {
		return nil, errors.New("the data is too short to be Parquet; supply a whole Parquet file")
	}
	tail, err := readAt(r, size-tailBytes, tailBytes)
	if err != nil {
		return nil, err
	}
	length := int64(binary.LittleEndian.Uint32(tail))
	switch {
	case string(tail[4:]) == "PARE":
		return nil, errors.New("the Parquet file is encrypted; write it without encryption")
	case string(tail[4:]) != magic:
		return nil, errors.New("the data does not end with a Parquet footer; it is cut short or in another format")
	case length > size-tailBytes-int64(len(magic)):
		return nil, damaged("the footer claims %d bytes of a file of %d", length, size)
	case length > maxFooterBytes:
		return nil, fmt.Errorf("the Parquet footer of %d bytes is over the limit of %d MiB; write fewer row groups", length, maxFooterBytes>>20)
	}
	data, err := readAt(r, size-tailBytes-length, length)
	if err != nil {
		return nil, err
	}
	f := new(footer)
	if _, err := unmarshal(data, f); errors.Is(err, errLongList) {
		return nil, err
	} else if err != nil {
		return nil, damaged("the footer is unreadable (%v)", err)
	}
	return f, nil
}

// checkGroups compares the row groups with the columns and the file's size.
func (f *footer) checkGroups(columns []*columnReader, size int64) error {
	rows, unclaimed := f.Rows, size
	for g, group := range f.Groups {
		if len(group.Chunks) != len(columns) || group.Rows < 0 || group.Rows > rows {
			return damaged("row group %d disagrees with the file's columns or rows", g+1)
		}
		rows -= group.Rows
		for i, c := range columns {
			if file := group.Chunks[i].File; file != "" {
				return fmt.Errorf("column %q is stored in another file, %q; read that one", c.name, file)
			}
			m := &group.Chunks[i].Meta
			countFits := m.Values == group.Rows || c.maxRepetition > 0 && m.Values > group.Rows
			if m.Type != c.physical || !countFits || m.Size < 0 || m.Size > unclaimed || m.start() < 0 || m.start() > size-m.Size {
				return damaged("column %q has a wrong type, length or place in row group %d", c.name, g+1)
			}
			unclaimed -= m.Size
		}
	}
	if rows != 0 {
		return damaged("the footer states %d rows but the row groups hold %d", f.Rows, f.Rows-rows)
	}
	return nil
}
