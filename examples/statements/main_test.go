package main

func Example() {
	main()
	// Output:
	// 1000 children; the last gave statement-1000
}
