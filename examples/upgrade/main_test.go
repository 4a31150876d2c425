package main

func Example() {
	main()
	// Output:
	// version 1 becomes version 2
	// paying 900 cents
}
