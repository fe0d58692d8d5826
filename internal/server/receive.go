package server

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"io"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/delayd/delayd/internal/api/inflight"
	"github.com/delayd/delayd/internal/task"
)

// wire is grpc-go's stream, below its decoder. That has no hook between a
// message's length and its bytes, which is where a call must wait for room:
// until Read, flow control keeps all but one window with the sender.
type wire interface {
	ReadMessageHeader(header []byte) error
	Read(n int) (mem.BufferSlice, error)
	RecvCompress() string
}

var errTooLarge = status.Error(codes.ResourceExhausted, "the request is larger than max, which is 4 MiB; split the batch")

// receive reads a call's one message. The caller must release the room, even after an error.
func receive(ctx context.Context, budget *inflight.Budget, into proto.Message) (room *inflight.Room, err error) {
	stream := grpc.ServerTransportStreamFromContext(ctx).(wire)
	var header [5]byte
	if err := stream.ReadMessageHeader(header[:]); err != nil {
		return nil, cutShort(err)
	}
	compressed, length := header[0] != 0, binary.BigEndian.Uint32(header[1:])
	if length > task.MaxRequest {
		return nil, errTooLarge
	}
	size := int(length)
	var data []byte
	if size <= inflight.Window { // read first, so that a sender that stalls holds no room
		if data, err = readLast(stream, size); err != nil {
			return nil, err
		}
		if compressed {
			size = unpackedSize(stream.RecvCompress(), data)
		}
		room, err = budget.Request(ctx, size)
	} else {
		if compressed {
			size = task.MaxRequest
		}
		if room, err = budget.Request(ctx, size); err == nil {
			data, err = readWatched(stream, int(length), room)
		}
	}
	if err == nil && compressed {
		var unpacked bytes.Buffer
		_, err = unpack(&unpacked, stream.RecvCompress(), data)
		data = unpacked.Bytes()
	}
	if err != nil {
		return room, err
	}
	return room, decode(data, into)
}

func readWatched(stream wire, length int, room *inflight.Room) ([]byte, error) {
	var data []byte
	ended := make(chan error, 2)
	room.Watch(func() { ended <- inflight.ErrSlow })
	go func() { // the end of the call ends this too
		var err error
		data, err = readLast(stream, length)
		ended <- err
	}()
	if err := <-ended; err != nil {
		return nil, err
	}
	if !room.Arrived() {
		return nil, inflight.ErrSlow
	}
	return data, nil
}

// readLast reads the bytes of a message, and the end of the stream.
func readLast(stream wire, length int) ([]byte, error) {
	frames, err := stream.Read(length)
	if err != nil {
		return nil, cutShort(err)
	}
	defer frames.Free()
	var next [5]byte
	if err := stream.ReadMessageHeader(next[:]); err == nil {
		return nil, status.Error(codes.Internal, "this call takes one message, and got more")
	} else if !errors.Is(err, io.EOF) {
		return nil, cutShort(err)
	}
	return frames.Materialize(), nil
}

func cutShort(err error) error {
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.Errorf(codes.Internal, "the request did not arrive whole: %v", err)
}

// unpackedSize keeps nothing of what it unpacks. An error comes again when the message is unpacked for use.
func unpackedSize(compressor string, data []byte) int {
	size, _ := unpack(io.Discard, compressor, data)
	return int(size)
}

func unpack(into io.Writer, name string, data []byte) (size int64, err error) {
	compressor := encoding.GetCompressor(name)
	if compressor == nil {
		return 0, status.Error(codes.Internal, "the request is compressed, but names no grpc-encoding")
	}
	reader, err := compressor.Decompress(bytes.NewReader(data))
	if err == nil {
		size, err = io.Copy(into, io.LimitReader(reader, task.MaxRequest+1))
	}
	if err != nil {
		return size, status.Errorf(codes.Internal, "the request is not valid %s: %v", name, err)
	}
	if size > task.MaxRequest {
		return size, errTooLarge
	}
	return size, nil
}

func decode(data []byte, into proto.Message) error {
	if err := checkLists(data, into); err != nil {
		return err
	}
	if err := proto.Unmarshal(data, into); err != nil {
		return status.Errorf(codes.Internal, "the request cannot be decoded: %v", err)
	}
	return nil
}

// checkLists counts before anything is decoded, because 4 MiB of empty items would become two million messages.
func checkLists(data []byte, message proto.Message) error {
	if len(data) <= inflight.Free {
		return nil
	}
	fields := message.ProtoReflect().Descriptor().Fields()
	counts := make([]int, fields.Len())
	for len(data) > 0 {
		number, _, length := protowire.ConsumeField(data)
		if length < 0 {
			break // for Unmarshal to refuse
		}
		if field := fields.ByNumber(number); field != nil && field.IsList() {
			counts[field.Index()]++
		}
		data = data[length:]
	}
	for i, count := range counts {
		if count > task.MaxBatch {
			return task.Refuse(task.LimitExceeded, "%s: has %d items, over the limit of 1,000; split the batch", fields.Get(i).Name(), count)
		}
	}
	return nil
}
