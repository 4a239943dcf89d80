// Multiplies by a stored weight, which it uploads to any replica that lacks it. generate.sh makes the stubs
// that it imports.
//
// Usage: go run . HOST:PORT
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	pb "example/gemmd/v1"
)

// A float32 tensor, row by row and little-endian.
func matrix(rows, columns int64, elements ...float32) *pb.Tensor {
	var data bytes.Buffer
	check(binary.Write(&data, binary.LittleEndian, elements))
	return &pb.Tensor{Dtype: pb.DataType_DATA_TYPE_FLOAT32, Shape: []int64{rows, columns}, Data: data.Bytes()}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

// Sends one request on a stream, and waits for its answer.
func ask(stream pb.MatmulService_MatmulStreamClient, request *pb.MatmulStreamRequest) (*pb.MatmulStreamResponse, error) {
	if err := stream.Send(request); err != nil && err != io.EOF { // After EOF, Recv says what ended the call.
		return nil, err
	}
	response, err := stream.Recv()
	if failure := response.GetError(); failure != nil {
		return nil, status.Error(codes.Code(failure.Code), failure.Message)
	}
	return response, err
}

// Computes a @ weight. A replica that is new, or has restarted, answers NOT_FOUND. The put and the product then
// share a stream, because a balancer could send two calls to two replicas.
func multiply(ctx context.Context, client pb.MatmulServiceClient, a *pb.Tensor, weight *pb.PutTensorRequest) (*pb.MatmulResponse, error) {
	request := &pb.MatmulRequest{
		A: &pb.Operand{Source: &pb.Operand_Tensor{Tensor: a}},
		B: &pb.Operand{Source: &pb.Operand_Stored{Stored: &pb.TensorReference{Name: weight.Name}}},
	}
	if response, err := client.Matmul(ctx, request); status.Code(err) != codes.NotFound {
		return response, err
	}

	log.Printf("uploading %s", weight.Name)
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // Ends the stream.
	stream, err := client.MatmulStream(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := ask(stream, &pb.MatmulStreamRequest{Id: 1, Request: &pb.MatmulStreamRequest_Put{Put: weight}}); err != nil {
		return nil, err
	}
	response, err := ask(stream, &pb.MatmulStreamRequest{Id: 2, Request: &pb.MatmulStreamRequest_Matmul{Matmul: request}})
	return response.GetMatmul(), err
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run . HOST:PORT")
	}
	connection, err := grpc.Dial(os.Args[1], grpc.WithInsecure())
	check(err)
	defer connection.Close()

	// A name must always stand for the same content, so it carries a version.
	weight := &pb.PutTensorRequest{Name: "example/v1", Tensor: matrix(3, 2, 7, 8, 9, 10, 11, 12), IdleLifetimeSeconds: 60}
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	response, err := multiply(ctx, pb.NewMatmulServiceClient(connection), matrix(2, 3, 1, 2, 3, 4, 5, 6), weight)
	check(err)

	var product [2][2]float32
	check(binary.Read(bytes.NewReader(response.Result.Data), binary.LittleEndian, &product))
	fmt.Printf("%v from %s on %s in %.0f us\n", product, response.Kernel, response.Device, response.Timing.TotalUs)
}
