package document_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/pulsegate/pulsegate/tools/document"
)

func ExampleReader_Pages() {
	file, err := os.Open("testdata/plan.pptx")
	if err != nil {
		log.Fatal(err)
	}
	defer file.Close()
	for page, err := range (document.Reader{}).Pages(context.Background(), file, document.Options{}) {
		if err != nil {
			fmt.Println(err)
			break
		}
		fmt.Println(page.Title)
	}
	// Output:
	// Slide 1 of 2
	// Slide 2 of 2
}
