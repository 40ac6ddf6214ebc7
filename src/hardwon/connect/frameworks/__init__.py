"""Memory for agent frameworks. Each module is named after its extra, and has one public class."""
