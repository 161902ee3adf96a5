"""What `import semiblind` offers to programs that ask for decisions."""
