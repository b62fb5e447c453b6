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

// footer is the part of format.FileMetaData that reading needs. The whole of it
// takes several times the memory in a wide file.
type footer struct {
	Schema   []format.SchemaElement `thrift:"2,required"`
	Rows     int64                  `thrift:"3,required"`
	Groups   []rowGroup             `thrift:"4,required"`
	Metadata []keyValue             `thrift:"5,optional"`
}

type keyValue struct {
	Key   string `thrift:"1,required"`
	Value string `thrift:"2,optional"`
}

type rowGroup struct {
	Chunks []chunk `thrift:"1,required"`
	Rows   int64   `thrift:"3,required"`
}

type chunk struct {
	Path  string     `thrift:"1,optional"`
	Place chunkPlace `thrift:"3,required"`
}

type chunkPlace struct {
	Type       format.Type             `thrift:"1,required"`
	Codec      format.CompressionCodec `thrift:"4,required"`
	Values     int64                   `thrift:"5,required"`
	Size       int64                   `thrift:"7,required"`
	Data       int64                   `thrift:"9,required"`
	Dictionary int64                   `thrift:"11,optional"`
}

func (p *chunkPlace) start() int64 {
	if p.Dictionary > 0 && p.Dictionary < p.Data {
		return p.Dictionary
	}
	return p.Data
}

func readAt(r io.ReaderAt, at, size int64) ([]byte, error) {
	data := make([]byte, size)
	if n, err := r.ReadAt(data, at); n < len(data) {
		if errors.Is(err, io.EOF) {
			err = damaged("the data ends at byte %d", at+int64(n))
		}
		return nil, err
	}
	return data, nil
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
		for i, c := range group.Chunks {
			p := c.Place
			if c.Path != "" {
				return fmt.Errorf("column %q is stored in another file, %q; read that one", columns[i].name, c.Path)
			}
			if p.Type != columns[i].physical || p.Values != group.Rows || p.Size < 0 || p.Size > unclaimed || p.start() < 0 || p.start() > size-p.Size {
				return damaged("column %q has a wrong type, length or place in row group %d", columns[i].name, g+1)
			}
			unclaimed -= p.Size
		}
	}
	if rows != 0 {
		return damaged("the footer states %d rows but the row groups hold %d", f.Rows, f.Rows-rows)
	}
	return nil
}
