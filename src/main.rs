fn main() -> std::process::ExitCode {
    dispatch_azure_ci::main()
}
