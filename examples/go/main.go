// Multiplies two matrices on a gemmd server. generate.sh makes the stubs that it imports.
//
// Usage: go run . HOST:PORT
package main

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"log"
	"os"
	"time"

	"google.golang.org/grpc"

	pb "example/gemmd/v1"
)

// A float32 operand that travels with the request, row by row and little-endian.
func matrix(rows, columns int64, elements ...float32) *pb.Operand {
	var data bytes.Buffer
	check(binary.Write(&data, binary.LittleEndian, elements))
	tensor := &pb.Tensor{Dtype: pb.DataType_DATA_TYPE_FLOAT32, Shape: []int64{rows, columns}, Data: data.Bytes()}
	return &pb.Operand{Source: &pb.Operand_Tensor{Tensor: tensor}}
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func main() {
	if len(os.Args) != 2 {
		log.Fatal("usage: go run . HOST:PORT")
	}
	connection, err := grpc.Dial(os.Args[1], grpc.WithInsecure())
	check(err)
	defer connection.Close()

	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	response, err := pb.NewMatmulServiceClient(connection).Matmul(ctx, &pb.MatmulRequest{
		A: matrix(2, 3, 1, 2, 3, 4, 5, 6),
		B: matrix(3, 2, 7, 8, 9, 10, 11, 12),
	})
	check(err)

	var product [2][2]float32
	check(binary.Read(bytes.NewReader(response.Result.Data), binary.LittleEndian, &product))
	fmt.Printf("%v from %s on %s in %.0f us\n", product, response.Kernel, response.Device, response.Timing.TotalUs)
}
