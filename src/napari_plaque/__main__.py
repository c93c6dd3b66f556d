from napari_plaque.cli import main

if __name__ == "__main__":
    main()
